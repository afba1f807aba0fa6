/* Whose certificates agentd trusts. */
#include <signal.h>

#include "tests/support/acp_client.h"
#include "tests/support/faults.h"
#include "tests/support/loopback.h"

#define SYSTEM_FOLDER "/etc/ssl/certs"

static void make_certificate(Scratch *scratch, const char *name)
{
	host_shell(scratch,
	           format("openssl req -x509 -newkey ed25519 -nodes -subj /CN=%s"
	                  " -addext subjectAltName=IP:127.0.0.1 -keyout %s.key -out %s.pem 2>&1",
	                  name, name, name));
}

/* The server speaks TLS and no HTTP, so the turn fails either way, but in other words. */
static bool is_trusted(Rig *rig, int port, const char *ca_file)
{
	Editor *editor =
		editor_start(rig, WORDS(format("model.base_url=https://127.0.0.1:%d", port),
	                                format("model.ca_file=%s", ca_file)));
	const char *outcome = editor_prompt(editor, "Go");

	assert_int_equal(rig_stop(&rig->agentd, SIGTERM), 0);
	assert_contains(outcome,
	                strstr(outcome, "HTTP/0.9")
	                        ?: "model.ca_file or SSL_CERT_FILE names the certificates");
	return strstr(outcome, "HTTP/0.9");
}

static void a_ca_file_takes_the_place_of_the_systems_certificates(void **state)
{
	Rig *rig = *state;
	int port;

	need_program("openssl");
	make_certificate(rig->scratch, "server");
	make_certificate(rig->scratch, "other");
	disk_mount(SYSTEM_FOLDER); /* for this program alone */
	host_shell(rig->scratch,
	           "cp server.pem " SYSTEM_FOLDER " && openssl rehash " SYSTEM_FOLDER);
	close(loopback_listen(&port));
	start_program(rig->scratch,
	              WORDS("openssl", "s_server", "-quiet", "-rev", "-cert", "server.pem", "-key",
	                    "server.key", "-accept", format("127.0.0.1:%d", port)),
	              NULL);
	assert_true(is_trusted(rig, port, "server.pem"));
	assert_false(is_trusted(rig, port, "other.pem"));

	host_shell(rig->scratch, "rm " SYSTEM_FOLDER "/*");
	scratch_setenv(rig->scratch, "SSL_CERT_FILE", scratch_path(rig->scratch, "server.pem"));
	assert_true(is_trusted(rig, port, ""));
	assert_false(is_trusted(rig, port, "other.pem"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		rig_test(a_ca_file_takes_the_place_of_the_systems_certificates),
	};

	own_the_mounts();

	int failures = cmocka_run_group_tests(tests, NULL, NULL);

	disk_unmount();
	return failures;
}
