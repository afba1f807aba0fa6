/* The proxy, against a file server that each test starts in a network namespace with no way out. */
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include "common/files.h"
#include "common/meta.h"
#include "tests/support/island.h"
#include "tests/support/loopback.h"
#include "tests/support/mcp_client.h"
#include "tests/support/processes.h"

static int port, greeter;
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
	port = 0;

	auto_fd int listener = island_listen(&port);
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
	need_island();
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
	Result *echoed = bash(client, "curl -sS --noproxy '' -H 'Host: other.test' $SITE/echo?a=b");

	assert_succeeds(echoed, format("GET /echo?a=b HTTP/1.1\r\nHost: 127.0.0.1:%d\r\n", port));
	assert_lacks(echoed->text, "other.test");
	assert_lacks(echoed->text, "Proxy-");

	const char *sum =
		host_shell(*state, "mkdir ../site; seq 1000000 | tee ../site/big | cksum");

	assert_succeeds(bash(client, "curl -sS --noproxy '' --proxytunnel $SITE/big | cksum"), sum);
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
		bash(client, format("curl -sS -m 9 --noproxy '' --proxytunnel http://127.0.0.1:%d/",
	                            other)),
		why);
	assert_contains(network_records(*state),
	                format("127.0.0.1:%d\",\"outcome\":\"denied\"", other));
	assert_fails(bash(client, format("curl -sS --noproxy '*' http://127.0.0.1:%d/", other)),
	             "exit status 7");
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

static Client *start_with(Scratch *scratch, const char *option)
{
	need_island();
	need_program("curl");
	return client_start(scratch, WORDS("-o", option));
}

static void any_tcp_client_reaches_a_listed_host(void **state)
{
	g_autoptr(Client) client = start_with(
		*state, format("network.allow=one.test:%d;two.test:%d;" ISLAND_PUBLIC ":%d", port,
	                       greeter, greeter));
	const char *sum =
		host_shell(*state, "mkdir ../site; seq 1000000 | tee ../site/big | cksum");

	assert_succeeds(
		bash(client, format("curl -sS --noproxy '*' one.test:%d/big | cksum", port)), sum);
	assert_succeeds(
		bash(client,
	             format("exec 3<>/dev/tcp/two.test/%d; seq 1000000 >&3 & read -r <&3; head -1000000 <&3 | cksum",
	                    greeter)),
		sum);
	assert_succeeds(bash(client, format("head -1 </dev/tcp/" ISLAND_PUBLIC "/%d", greeter)),
	                "greetings");
	assert_contains(network_records(*state),
	                format("\"one.test:%d\",\"address\":\"" ISLAND_PUBLIC
	                       "\",\"outcome\":\"ok\"",
	                       port));
	assert_fails(bash(client, format(": </dev/tcp/one.test/%d", greeter)),
	             format("one.test:%d is not in network.allow", greeter));
	assert_fails(bash(client, format(": </dev/tcp/three.test/%d", port)), "Connection refused");
	assert_fails(bash(client, "echo >/dev/udp/one.test/5000"), "by TCP alone");
}

static void a_host_that_is_down_refuses_as_it_would_outside(void **state)
{
	g_autoptr(Client) client = start_with(*state, "network.allow=one.test:7");
	Result *result = bash(client, ": </dev/tcp/one.test/7");

	assert_fails(result, "connect: Connection refused");
	assert_contains(result->text, "[jail: cannot connect to one.test, port 7");
}

/* It answers each line with "got" and the line, on every address. */
static void start_server_in_jail(Client *client, int on)
{
	if (bash(client, "perl -MIO::Socket::INET -e1")->is_error)
		skip_because("perl is not installed");
	assert_succeeds(
		call_tool(
			client, "bash", "{s:s, s:b}", "command",
			format("perl -MIO::Socket::INET -e '$s = IO::Socket::INET->new(LocalPort => %d, Listen => 9, ReuseAddr => 1) or die $!;"
	                       "while ($c = $s->accept) { print $c \"got $_\" while <$c> }'",
	                       on),
			"background", true),
		"Started");
	client_await(client, strstr(client->notices->str, format("listens on port %d", on)));
}

static const char *talk_to(int on)
{
	return format(
		"exec 3<>/dev/tcp/127.0.0.1/%d; for word in a b; do echo $word >&3; head -1 <&3; done",
		on);
}

static void the_jails_own_servers_and_listed_hosts_leave_each_other_alone(void **state)
{
	g_autoptr(Client) client =
		start_with(*state, format("network.allow=127.0.0.1:%d;one.test:%d", port, greeter));

	start_server_in_jail(client, greeter);
	assert_succeeds(bash(client, format("head -1 </dev/tcp/one.test/%d", greeter)),
	                "greetings");
	assert_succeeds(
		bash(client,
	             format("curl -s --http0.9 -N 127.0.0.1:%d >got & until [ -s got ] || ! kill -0 $!; do sleep 0.01; done; kill $!; cat got",
	                    greeter)),
		"got GET");
	assert_succeeds(bash(client, format("curl -sS 127.0.0.1:%d/echo", port)), "GET /echo");
}

static void a_host_port_leads_to_the_hosts_loopback(void **state)
{
	g_autoptr(Client) client =
		start_with(*state, format("network.host_ports=%d;5432:%d;7", port, greeter));

	assert_succeeds(bash(client, format("curl -sS localhost:%d/echo", port)), "GET /echo");
	assert_succeeds(bash(client, "head -1 </dev/tcp/localhost/5432"), "greetings");
	assert_fails(bash(client, format(": </dev/tcp/localhost/%d", greeter)), "refused");
	assert_fails(bash(client, format(": </dev/tcp/localhost/%d", greeter)), "--host-port");
	assert_succeeds(bash(client, "getent ahostsv4 localhost"), "127.0.0.1");
	assert_succeeds(bash(client, "getent ahostsv4 any.test"), "198.18.");
	assert_contains(bash(client, "cat </dev/tcp/localhost/7")->text,
	                "cannot connect to localhost, port 7");
}

static void a_published_port_is_on_the_hosts_loopback_alone(void **state)
{
	g_autoptr(Client) client = start_with(*state, "network.publish=8001:8000");

	start_server_in_jail(client, 8000);
	assert_contains(client->notices->str, "Open it at http://localhost:8001/");
	assert_string_equal(host_shell(*state, talk_to(8001)), "got a\ngot b\n");
	host_shell(*state, "! (: </dev/tcp/" ISLAND_PUBLIC "/8001) 2>/dev/null");

	g_autoptr(Client) second = start_with(*state, "network.publish=8001:8000");

	start_server_in_jail(second, 8000);
	assert_contains(second->notices->str,
	                "cannot listen on the host's port 8001: Address already in use");
}

static void a_person_is_told_how_to_publish_and_can(void **state)
{
	g_autoptr(Client) client = start_with(*state, "network.ask=true");

	start_server_in_jail(client, 8002);
	assert_contains(client->notices->str, "type /publish 8002");
	host_shell(*state, "! (: </dev/tcp/127.0.0.1/8002) 2>/dev/null");

	json_auto_t *result =
		rpc_call(client->rpc, METHOD_NETWORK, json_pack("{s:s}", "publish", "8002"), NULL);

	assert_non_null(result);
	assert_string_equal(host_shell(*state, talk_to(8002)), "got a\ngot b\n");
}

static bool has_proxy(const Client *client)
{
	pid_t child;

	for (size_t i = 0; (child = child_of(client->server, i)); i++)
		if (text_equal(until_teardown(status_of(child, "Name")), "agentd-proxy"))
			return true;
	return false;
}

static void no_proxy_runs_until_the_network_is_used(void **state)
{
	g_autoptr(Client) client = start(*state, "one.test");

	assert_succeeds(bash(client, "getent ahosts localhost"), "localhost");
	assert_false(has_proxy(client));
	assert_succeeds(bash(client, "curl -sS $SITE/echo"), "GET /echo");
	assert_true(has_proxy(client));
}

/* Plays the far end of any tunnel too, and keeps the last request in ../asked. */
static int start_company_proxy(Scratch *scratch)
{
	int at = 0;
	auto_fd int listener = island_listen(&at);

	stop_program(server, SIGKILL);
	if ((server = fork()) != 0)
		return at;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	for (GString *head = g_string_new(NULL);; g_string_truncate(head, 0)) {
		auto_fd int client = accept(listener, NULL, NULL);

		while (!strstr(head->str, "\r\n\r\n") && read_some(client, head, BUFSIZ) > 0)
			continue;
		put_file(scratch, "../asked", head->str);
		dprintf(client, strstr(head->str, "Proxy-Authorization: Basic bWU6aHVzaEA0Mg==\r\n")
		                        ? "HTTP/1.1 200 OK\r\n\r\ntunnelled\n"
		                        : "HTTP/1.1 407 No\r\n\r\n");
	}
}

static void a_companys_proxy_is_used_and_its_password_stays_outside(void **state)
{
	int at = start_company_proxy(*state);
	const char *allowed = format("network.allow=far.test:22;one.test:%d", greeter);

	scratch_setenv(*state, "https_proxy", format("http://me:hush%%4042@inner.test:%d/", at));
	scratch_setenv(*state, "no_proxy", "localhost, .one.test");

	g_autoptr(Client) client = start_with(*state, allowed);

	island_was_queried();
	assert_succeeds(bash(client, "head -1 </dev/tcp/far.test/22"), "tunnelled");
	assert_contains(file_text(*state, "../asked"), "CONNECT far.test:22 HTTP/1.1\r\n");
	assert_false(island_was_queried());
	assert_succeeds(bash(client, format("head -1 </dev/tcp/one.test/%d", greeter)),
	                "greetings");
	assert_fails(bash(client, ": </dev/tcp/other.test/22"), "not in network.allow");
	assert_lacks(file_text(*state, "../asked"), "other.test");
	assert_lacks(bash(client, "cat /proc/*/environ | tr '\\0' '\\n'")->text, "hush");
	assert_contains(network_records(*state), format("\"upstream\":\"inner.test:%d\"", at));
	assert_lacks(network_records(*state), "hush");

	g_autoptr(Client) wrong =
		client_start(*state, WORDS("-o", allowed, "-o",
	                                   format("network.upstream=me:other@inner.test:%d", at)));

	assert_fails(bash(wrong, ": </dev/tcp/far.test/22"), "status 407");
}

static void bad_settings_are_named(void **state)
{
	static const char *const rows[][2] = {
		{ "network.host_ports=80:", "network.host_ports: '80:' is not PORT" },
		{ "network.publish=0", "network.publish: '0' is not PORT" },
		{ "network.publish=80;80:81", "port 80 is there twice" },
		{ "network.upstream=socks5://me:hush@one.test",
		  "network.upstream: a proxy's address is" },
	};

	need_namespaces();
	for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
		struct run run = run_program(*state, WORDS(PROGRAM("toolworker"), "--check",
		                                           "--workspace", ".", "-o", rows[i][0]));

		assert_contains(run.err, rows[i][1]);
		assert_lacks(run.err, "hush");
		assert_int_equal(run.status, EXIT_USAGE);
	}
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
		network_test(any_tcp_client_reaches_a_listed_host),
		network_test(a_host_that_is_down_refuses_as_it_would_outside),
		network_test(the_jails_own_servers_and_listed_hosts_leave_each_other_alone),
		network_test(a_host_port_leads_to_the_hosts_loopback),
		network_test(a_published_port_is_on_the_hosts_loopback_alone),
		network_test(a_person_is_told_how_to_publish_and_can),
		network_test(no_proxy_runs_until_the_network_is_used),
		network_test(a_companys_proxy_is_used_and_its_password_stays_outside),
		network_test(bad_settings_are_named),
		network_test(odd_requests_are_refused),
		network_test(git_clones_through_it),
		network_test(npm_installs_through_it),
		network_test(pip_downloads_through_it),
	};

	island_enter();
	greeter = island_greeter();
	return cmocka_run_group_tests(tests, NULL, NULL);
}
