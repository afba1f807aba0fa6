/* The proxy, against a file server that each test starts on the host's loopback. */
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include "common/files.h"
#include "tests/support/loopback.h"
#include "tests/support/mcp_client.h"

static int port;
static pid_t server;

/* Sends the file that the path names, or its index.html; for /echo, the request itself. */
static void serve_one(Scratch *scratch, int client)
{
	g_autoptr(GString) request = g_string_new(NULL);

	while (!strstr(request->str, "\r\n\r\n"))
		if (read_some(client, request, BUFSIZ) <= 0)
			return;

	const char *start = strchr(request->str, '/');
	const char *path = format("%s/site%.*s", scratch->root, (int)strcspn(start, " ?"), start);
	bool is_index = g_str_has_suffix(path, "/");
	g_autofree char *body = g_str_has_suffix(path, "/echo") ? g_strdup(request->str) : NULL;
	size_t length = body ? request->len : 0;

	if (!body)
		g_file_get_contents(is_index ? format("%sindex.html", path) : path, &body, &length,
		                    NULL);
	dprintf(client,
	        "HTTP/1.1 %s\r\nConnection: close\r\nContent-Type: text/%s\r\nContent-Length: %zu\r\n\r\n",
	        body ? "200 OK" : "404 Not Found", is_index ? "html" : "plain", length);
	write_all(client, body, length);
}

static int setup(void **state)
{
	auto_fd int listener = loopback_listen(&port);
	int failed = scratch_setup(state);

	if ((server = fork()) != 0)
		return failed;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	for (;;) {
		auto_fd int client = accept(listener, NULL, NULL);

		serve_one(*state, client);
	}
}

static int teardown(void **state)
{
	stop_program(server, SIGKILL);
	return scratch_teardown(state);
}

static Client *start(Scratch *scratch, const char *host)
{
	need_namespaces();
	need_program("curl");
	return client_start(scratch, WORDS("-o", format("network.allow=%s:%d", host, port), "-o",
	                                   format("jail.env=SITE=http://%s:%d", host, port)));
}

static const char *network_records(Scratch *scratch)
{
	return host_shell(scratch, "grep '\"event\":\"network\"' ~/.local/state/agentd/audit/*");
}

static void a_listed_host_is_reached_plainly_and_by_tunnel(void **state)
{
	g_autoptr(Client) client = start(*state, "127.0.0.1");
	Result *echoed = bash(client, "curl -sS -H 'Host: other.test' $SITE/echo?a=b");

	assert_succeeds(echoed, format("GET /echo?a=b HTTP/1.1\r\nHost: 127.0.0.1:%d\r\n", port));
	assert_lacks(echoed->text, "other.test");
	assert_lacks(echoed->text, "Proxy-");

	const char *sum =
		host_shell(*state, "mkdir ../site; seq 1000000 | tee ../site/big | cksum");

	assert_succeeds(bash(client, "curl -sS --proxytunnel $SITE/big | cksum"), sum);
	assert_contains(
		network_records(*state),
		format("\"subject\":\"127.0.0.1:%d\",\"address\":\"127.0.0.1\",\"outcome\":\"ok\"",
	               port));
}

static void another_port_is_refused_explained_and_audited(void **state)
{
	int other;
	auto_fd int listener G_GNUC_UNUSED = loopback_listen(&other);
	g_autoptr(Client) client = start(*state, "127.0.0.1");
	const char *why = format("127.0.0.1:%d is not in network.allow", other);

	assert_fails(
		bash(client, format("curl -sS -m 9 --proxytunnel http://127.0.0.1:%d/", other)),
		why);
	assert_contains(network_records(*state),
	                format("127.0.0.1:%d\",\"outcome\":\"denied\"", other));
	assert_fails(bash(client, "curl -sS --noproxy '*' $SITE/echo"), "exit status 7");
}

static void a_name_for_a_private_address_needs_the_address_listed(void **state)
{
	g_autoptr(Client) by_name = start(*state, "localhost");

	assert_fails(bash(by_name, "curl -fsS $SITE/echo"),
	             "localhost resolves to a private address");

	g_autoptr(Client) with_both = client_start(
		*state, WORDS("-o", format("network.allow=127.0.0.1:%d;localhost:%d", port, port)));

	assert_succeeds(bash(with_both, format("curl -fsS http://localhost:%d/echo", port)),
	                "GET /echo");
}

static void odd_requests_are_refused(void **state)
{
	g_autoptr(Client) client = start(*state, "127.0.0.1");

	for (const char *const *request =
	             WORDS("CONNECT 127.0.0.1:%d\\0 HTTP/1.1", "CONNECT 127.0.0.1 HTTP/1.1",
	                   "GET / HTTP/1.1", "GET http://a@127.0.0.1:%d/ HTTP/1.1",
	                   "GET http://127.0.0.1:%d/ HTTP/1.1\\nA: b", "");
	     *request; request++)
		assert_succeeds(bash(client, format("exec 3<>/dev/tcp/127.0.0.1/3128\n"
		                                    "printf '%s\\r\\n\\r\\n' >&3; head -1 <&3",
		                                    format(*request, port))),
		                "400 Bad Request");
}

static void git_clones_through_it(void **state)
{
	need_program("git");
	host_shell(*state,
	           "git init -q ../site/r; cd ../site/r; echo cloned >a; git add a\n"
	           "git -c user.name=t -c user.email=t@t commit -qm one; git update-server-info");

	g_autoptr(Client) client = start(*state, "127.0.0.1");

	assert_succeeds(bash(client, "git clone -q $SITE/r/.git r && cat r/a"), "cloned");
}

static void npm_installs_through_it(void **state)
{
	g_autoptr(Client) client = start(*state, "127.0.0.1");

	if (bash(client, "npm -v")->is_error)
		skip_because("npm is not installed");
	put_file(*state, "../site/package/package.json",
	         "{\"name\": \"demo\", \"version\": \"1.0.0\"}");
	put_file(
		*state, "../site/demo",
		format("{\"name\": \"demo\", \"dist-tags\": {\"latest\": \"1.0.0\"}, \"versions\": {\"1.0.0\": "
	               "{\"name\": \"demo\", \"version\": \"1.0.0\", \"dist\": {\"tarball\": "
	               "\"http://127.0.0.1:%d/demo.tgz\"}}}}",
	               port));
	host_shell(*state, "cd ../site; tar czf demo.tgz package");
	assert_succeeds(
		bash(client,
	             "npm install --no-audit --registry $SITE demo && ls node_modules/demo"),
		"package.json");
}

static void pip_downloads_through_it(void **state)
{
	g_autoptr(Client) client = start(*state, "127.0.0.1");

	if (bash(client, "python3 -m pip -V")->is_error)
		skip_because("pip is not installed");
	put_file(*state, "../site/demo-1.dist-info/METADATA",
	         "Metadata-Version: 2.1\nName: demo\nVersion: 1\n");
	put_file(*state, "../site/demo-1.dist-info/WHEEL", "Wheel-Version: 1.0\n");
	put_file(*state, "../site/demo/index.html",
	         "<!DOCTYPE html><a href='/demo-1-py3-none-any.whl'>1</a>");
	host_shell(*state,
	           "cd ../site; python3 -m zipfile -c demo-1-py3-none-any.whl demo-1.dist-info");
	assert_succeeds(bash(client, "python3 -m pip -q download --index-url $SITE demo && ls"),
	                "demo-1-py3");
}

#define network_test(test) cmocka_unit_test_setup_teardown(test, setup, teardown)

int main(void)
{
	const struct CMUnitTest tests[] = {
		network_test(a_listed_host_is_reached_plainly_and_by_tunnel),
		network_test(another_port_is_refused_explained_and_audited),
		network_test(a_name_for_a_private_address_needs_the_address_listed),
		network_test(odd_requests_are_refused),
		network_test(git_clones_through_it),
		network_test(npm_installs_through_it),
		network_test(pip_downloads_through_it),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
