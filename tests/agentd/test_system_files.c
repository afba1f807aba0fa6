/* The system's files change under running daemons: here, in an /etc of the test's own. */
#include "tests/support/acp_client.h"
#include "tests/support/faults.h"
#include "tests/support/loopback.h"
#include "tests/support/mcp_client.h"

#define BUNDLE "/etc/ssl/certs/ca-certificates.crt"

/* It resolves names from its hosts file alone, so nothing is asked of a server. */
static void use_own_etc(Scratch *scratch)
{
	host_shell(scratch, "mkdir ../etc; cp -P /etc/{passwd,group,ld.so.cache} ../etc;"
	                    "echo 'hosts: files' >../etc/nsswitch.conf; : >../etc/hosts");
	disk_mount("/etc");
	host_shell(scratch, "cp -P ../etc/* /etc; chmod 755 /etc");
}

static int teardown(void **state)
{
	disk_unmount();
	return rig_teardown(state);
}

/* As a VPN does: the new file is another inode. */
static void replace_hosts(Scratch *scratch)
{
	host_shell(scratch, "echo 127.0.0.1 model.test >/etc/hosts.new; chmod 644 /etc/hosts.new;"
	                    "mv /etc/hosts.new /etc/hosts");
}

static void agentd_resolves_names_after_the_hosts_file_is_replaced(void **state)
{
	Rig *rig = *state;

	use_own_etc(rig->scratch);

	Editor *editor = editor_start(
		rig, WORDS("model.retries=0", format("model.base_url=http://model.test%s",
	                                             strrchr(mock_url(rig->mock), ':'))));

	assert_contains(editor_prompt(editor, "Go"), "Could not resolve host");
	replace_hosts(rig->scratch);
	mock_reply(rig->mock, "{'text': 'Yes'}");
	assert_string_equal(editor_prompt(editor, "Go"), "end_turn");
}

static void the_proxy_resolves_names_after_the_hosts_file_is_replaced(void **state)
{
	Rig *rig = *state;
	const char *port = strrchr(mock_url(rig->mock), ':');
	const char *fetch = format("curl -s -d {} http://model.test%s/nothing", port);

	need_program("curl");
	use_own_etc(rig->scratch);

	g_autoptr(Client) client = client_start(
		rig->scratch,
		WORDS("-o", format("network.allow=model.test%s;127.0.0.1%s", port, port)));

	assert_lacks(bash(client, fetch)->text, "no such endpoint");
	replace_hosts(rig->scratch);
	assert_succeeds(bash(client, fetch), "no such endpoint");
}

/* The server speaks TLS and no HTTP, so the turn fails, but past the certificate. */
static void a_bundle_of_certificates_may_be_a_link_to_elsewhere(void **state)
{
	Rig *rig = *state;
	int port;

	need_program("openssl");
	if (access(BUNDLE, R_OK) < 0)
		skip_because("this system keeps its certificates elsewhere than " BUNDLE);
	host_shell(rig->scratch,
	           "openssl req -x509 -newkey ed25519 -nodes -subj /CN=server -keyout ../server.key"
	           " -addext subjectAltName=IP:127.0.0.1 -out ../server.pem 2>&1");
	use_own_etc(rig->scratch);
	host_shell(rig->scratch, "mkdir -p /etc/ssl/certs; ln -s $PWD/../server.pem " BUNDLE);
	close(loopback_listen(&port));
	start_program(rig->scratch,
	              WORDS("openssl", "s_server", "-quiet", "-rev", "-cert", "../server.pem",
	                    "-key", "../server.key", "-accept", format("127.0.0.1:%d", port)),
	              NULL);
	assert_contains(
		editor_prompt(editor_start(rig, WORDS(format("model.base_url=https://127.0.0.1:%d",
	                                                     port))),
	                      "Go"),
		"HTTP/0.9");
}

#define etc_test(test) cmocka_unit_test_setup_teardown(test, rig_setup, teardown)

int main(void)
{
	const struct CMUnitTest tests[] = {
		etc_test(agentd_resolves_names_after_the_hosts_file_is_replaced),
		etc_test(the_proxy_resolves_names_after_the_hosts_file_is_replaced),
		etc_test(a_bundle_of_certificates_may_be_a_link_to_elsewhere),
	};

	own_the_mounts();
	return cmocka_run_group_tests(tests, NULL, NULL);
}
