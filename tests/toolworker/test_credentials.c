/* [credential], against an HTTPS server that each test starts on the host's loopback. */
#include "common/files.h"
#include "tests/support/island.h"
#include "tests/support/mcp_client.h"
#include "tests/support/processes.h"
#include "tests/support/search.h"

#define SECRET "s3cr3t/Of+The-User0123456789"
#define STARS "****************************"
#define PLACEHOLDER "agentd.site.placeholder"
#define CURL "curl -sS -m 60 "
#define WITH_TOKEN CURL "-H \"Authorization: Bearer $TOKEN\" "

/* The server's side. It keeps each head in ../site/heads. */
static const char site[] =
	"#!/bin/bash\n"
	"cd ../site; printf '%s' \"$HEAD\" >>heads; read -r method target _ <<<\"$HEAD\"\n"
	"header() { sed -n \"s/^$1: //Ip\" <<<\"$HEAD\"; }\n"
	"begin() { printf '%s\\r\\n' \"HTTP/1.1 $1\" \"${@:2}\" ''; }\n"
	"send() { cat >$$; begin \"$@\" \"Content-Length: $(wc -c <$$)\"; cat $$; }\n"
	"chunk() { printf '%x\\r\\n%s\\r\\n' ${#1} \"$1\"; }\n"
	"case $target in\n"
	"/echo) header Authorization | tee left | send '200 OK' \"X-Seen: $(header Authorization)\" ;;\n"
	"/left) send '200 OK' <left ;;\n"
	"/gzip) gzip <left | send '200 OK' 'Content-Encoding: gzip' ;;\n"
	"/rot13) tr a-z n-za-m <left | send '200 OK' 'Content-Encoding: rot13' ;;\n"
	"/bytes) begin '200 OK' 'Transfer-Encoding: chunked'\n"
	"	while IFS= read -rN1 byte; do chunk \"$byte\"; done <left; chunk '' ;;\n"
	"/cut) begin '200 OK' 'Content-Length: 99'; head -c -2 left; exit 1 ;;\n"
	"/events) begin '200 OK' 'Transfer-Encoding: chunked'; chunk $'data: first\\n\\n'\n"
	"	timeout 60 cat go >/dev/null; chunk $'data: last\\n\\n'; chunk '' ;;\n"
	"/sum) cksum | send '200 OK' ;;\n"
	"/big) seq 3000000 | send '200 OK' ;;\n"
	"/closing) begin '200 OK'; echo until the end; exit 1 ;;\n"
	"/endless) begin '200 OK' | head -n -1; yes A: $(seq 30) ;;\n"
	"/idle) echo idle | send '200 OK'; exit 1 ;;\n"
	"/head) begin '200 OK' 'Content-Length: 1234' 'Set-Cookie: a=1' 'Set-Cookie: b=2' ;;\n"
	"/none) begin '204 No Content' ;;\n"
	"/same) begin '304 Not Modified' 'ETag: \"a\"' ;;\n"
	"/moved) send '302 Found' 'Location: /elsewhere' </dev/null ;;\n"
	"/*.git/*)\n"
	"	[[ $(header Authorization) == \"Basic $(printf x-access-token:" SECRET
	" | base64)\" ]] ||\n"
	"		{ send '401 Unauthorized' 'WWW-Authenticate: Basic realm=\"a\"' </dev/null; exit; }\n"
	"	begin '200 OK' 'Connection: close' | head -n -1\n"
	"	GIT_PROJECT_ROOT=$PWD GIT_HTTP_EXPORT_ALL=1 REMOTE_USER=user REQUEST_METHOD=$method \\\n"
	"		PATH_INFO=${target%%\\?*} QUERY_STRING=${target#*\\?} \\\n"
	"		CONTENT_TYPE=$(header Content-Type) git http-backend; exit 1 ;;\n"
	"*) echo fine | send '200 OK' ;;\n"
	"esac\n";

static pid_t server; /* the latest */

static int start_server_at(Scratch *scratch, const char *name, const char *certified,
                           const char *address, const char *wanted_port)
{
	g_autoptr(GString) port = g_string_new(NULL);
	auto_fd int out = -1;

	need_namespaces();
	need_program("curl");
	need_program("openssl");
	put_file(scratch, "../site/serve", site);
	put_file(scratch, "../site/heads", "");
	host_shell(
		scratch,
		format("cd ../site; chmod +x serve; openssl req -x509 -newkey ec -nodes -subj /CN=%s"
	               " -pkeyopt ec_paramgen_curve:P-256 -addext subjectAltName=%s -keyout %s.key"
	               " -out %s.pem 2>&1; cat %s.pem >>trusted",
	               name, certified, name, name, name));
	scratch_setenv(scratch, "SSL_CERT_FILE", format("%s/site/trusted", scratch->root));
	server = start_program(scratch,
	                       WORDS(HELPER("https_server"), format("../site/%s.pem", name),
	                             format("../site/%s.key", name), "../site/serve", address,
	                             wanted_port),
	                       &out);
	assert_true(read_some(out, port, BUFSIZ) > 0);
	return atoi(port->str);
}

static int start_server(Scratch *scratch, const char *name, const char *certified)
{
	return start_server_at(scratch, name, certified, "127.0.0.1", "0");
}

/* `more` are further lines of the section, and any sections after it. */
static Client *start_for(Scratch *scratch, int port, const char *more)
{
	scratch_setenv(scratch, "TOKEN", SECRET);
	put_file(scratch, "../home/.config/agentd/agentd.conf",
	         format("[jail]\nenv=SITE=https://127.0.0.1:%d\n"
	                "[credential site]\nhosts=127.0.0.1:%d\nvariable=TOKEN\n%s\n",
	                port, port, more));
	return client_start(scratch, NULL);
}

static Client *start(Scratch *scratch, const char *more)
{
	return start_for(scratch, start_server(scratch, "site", "IP:127.0.0.1"), more);
}

/* What the server has been sent since the last look. */
static const char *heads(Scratch *scratch)
{
	return host_shell(scratch, "cat ../site/heads; : >../site/heads");
}

static const char *records(Scratch *scratch)
{
	return host_shell(scratch, "cat ~/.local/state/agentd/audit/*");
}

static void git_pushes_while_the_jail_holds_no_secret(void **state)
{
	need_program("git");

	g_autoptr(Client) client = start(*state, "methods=GET;POST\npaths=/ours.git");

	host_shell(*state,
	           "git init -q --bare ../site/ours.git; git init -q --bare ../site/theirs.git");
	/* Large enough for git to send it in chunks. */
	assert_succeeds(
		bash(client,
	             "set -e; git init -q -b main; head -c 3M /dev/urandom >a; git add a\n"
	             "git -c user.name=t -c user.email=t@t commit -qm pushed\n"
	             "git push -q $SITE/ours.git main; git clone -q -b main $SITE/ours.git ~/again\n"
	             "cmp a ~/again/a; echo $TOKEN"),
		PLACEHOLDER);
	assert_contains(host_shell(*state, "git -C ../site/ours.git log --format=%s main"),
	                "pushed");
	assert_contains(heads(*state), "Transfer-Encoding: chunked");
	assert_fails(bash(client, "git push -q $SITE/theirs.git main"),
	             "[credential site]: /theirs.git/info/refs is not among its paths");
	if (geteuid() == 0)
		assert_true(memory_holds(process_named(client->server, "agentd-fetcher"), SECRET));
	assert_jail_lacks(*state, client, "Of+The-User0123456789");
	assert_lacks(records(*state), SECRET);
	assert_contains(records(*state),
	                "\"method\":\"POST\",\"path\":\"/ours.git/git-receive-pack\","
	                "\"credential\":\"site\",\"status\":200,\"outcome\":\"ok\"");
	assert_contains(records(*state),
	                "\"path\":\"/theirs.git/info/refs\",\"credential\":\"site\","
	                "\"status\":403,\"outcome\":\"denied\"");
}

static void the_secret_goes_in_headers_and_nowhere_else(void **state)
{
	g_autoptr(Client) client = start(*state, "");

	assert_succeeds(bash(client, WITH_TOKEN
	                     "-H \"x-api-key: $TOKEN\" -H 'Host: other.test' $SITE/a?b=%2F"),
	                "fine");

	const char *sent = heads(*state);

	assert_contains(sent, "GET /a?b=%2F HTTP/1.1\nHost: 127.0.0.1:");
	assert_contains(sent, "\nAuthorization: Bearer " SECRET "\nx-api-key: " SECRET "\n");
	assert_lacks(sent, "other.test");
	assert_contains(records(*state), "\"path\":\"/a\",");
	assert_succeeds(bash(client, WITH_TOKEN "-d $TOKEN $SITE/sum"),
	                host_shell(*state, "printf " PLACEHOLDER " | cksum"));
	heads(*state);
	assert_succeeds(bash(client, CURL "-u me:own $SITE/a"), "fine");
	assert_contains(heads(*state), "Authorization: Basic bWU6b3du\n");
	assert_succeeds(bash(client, WITH_TOKEN "-i $SITE/moved"), "Location: /elsewhere");
	assert_lacks(heads(*state), "/elsewhere");
}

static void a_use_that_is_not_listed_is_refused_and_nothing_is_sent(void **state)
{
	static const char *const rows[][2] = {
		{ "-X DELETE $SITE/v1/a", "DELETE is not among its methods" },
		{ "-X TRACE $SITE/v1/a", "that method is not carried" },
		{ "$SITE/v10", "/v10 is not among its paths" },
		{ "$SITE/users/a/b/keys", "is not among its paths" },
		{ "--path-as-is $SITE/v1/../admin", "could be read in two ways" },
		{ "--path-as-is $SITE/v1/%2E%2e/admin", "could be read in two ways" },
		{ "\"$SITE/v1/..;/admin\"", "could be read in two ways" },
		{ "--request-target https://other.test/v1 $SITE", "not a plain path" },
		{ "-H 'X-HTTP-Method-Override: DELETE' $SITE/v1",
		  "not sent together with X-HTTP-Method" },
		{ "-A $TOKEN $SITE/v1", "User-Agent is not among its headers" },
		{ "$SITE/v1?key=$TOKEN", "only in headers" },
		{ "-H \"X-Api-Key: $OTHER\" $SITE/v1",
		  "[credential other]: 127.0.0.1 is not among its hosts" },
		{ "-H 'Upgrade: websocket' $SITE/v1", "a WebSocket is not carried" },
	};
	g_autoptr(Client) client =
		start(*state, "methods=GET\npaths=/v1/;/users/*/keys\n[credential other]\n"
	                      "hosts=other.test\nvariable=OTHER\ncommand=echo other-secret");

	for (size_t i = 0; i < G_N_ELEMENTS(rows); i++)
		assert_fails(bash(client, format(WITH_TOKEN "-f %s", rows[i][0])), rows[i][1]);
	assert_string_equal(heads(*state), "");
	assert_succeeds(bash(client, WITH_TOKEN "-f $SITE/v1 $SITE/v1/a/b $SITE/users/a/keys"),
	                "fine\nfine\nfine");
	assert_succeeds(bash(client, CURL "-f -X DELETE $SITE/public"), "fine");
}

static void a_host_that_cannot_prove_its_name_is_sent_nothing(void **state)
{
	g_autoptr(Client) misnamed =
		start_for(*state, start_server(*state, "other", "DNS:other.test"), "");

	assert_fails(bash(misnamed, WITH_TOKEN "-f $SITE/a"),
	             "no alternative certificate subject name");

	int port = start_server(*state, "site", "IP:127.0.0.1");

	host_shell(*state, "cp ../site/other.pem ../site/trusted");

	g_autoptr(Client) untrusted = start_for(*state, port, "");

	assert_fails(bash(untrusted, WITH_TOKEN "-fk $SITE/a"),
	             "SSL_CERT_FILE names the certificates");
	assert_true(bash(untrusted, WITH_TOKEN "${SITE/https/http}/a")->is_error);
	assert_string_equal(heads(*state), "");
}

static void tls_is_ended_only_for_a_credentials_host(void **state)
{
	int other = start_server(*state, "other", "IP:127.0.0.1");
	g_autoptr(Client) client = start(*state, format("[network]\nhost_ports=%d", other));

	assert_succeeds(bash(client, WITH_TOKEN "-fv $SITE/a"), "issuer: CN=agentd jail CA");
	heads(*state);
	assert_succeeds(bash(client, format(WITH_TOKEN "-v https://127.0.0.1:%d/a", other)),
	                "issuer: CN=other");
	assert_contains(heads(*state), "Bearer " PLACEHOLDER);
	assert_succeeds(bash(client, "grep -c PRIVATE $SSL_CERT_FILE; true"), "0");
}

static void the_secret_is_taken_out_of_replies(void **state)
{
	g_autoptr(Client) client = start(*state, "");
	Result *echoed = bash(client, WITH_TOKEN "-i $SITE/echo");

	assert_succeeds(echoed, "X-Seen: Bearer " STARS);
	assert_succeeds(echoed, "\nBearer " STARS "\n");
	assert_succeeds(echoed, "a credential in the reply was replaced");
	for (const char *const *path = WORDS("left", "gzip", "bytes"); *path; path++)
		assert_succeeds(bash(client, format(CURL "$SITE/%s", *path)), "Bearer " STARS "\n");
	for (const char *const *path = WORDS("rot13", "cut"); *path; path++) {
		Result *result = bash(client, format(CURL "-f $SITE/%s", *path));

		assert_true(result->is_error);
		assert_lacks(result->text, "0123");
	}
	/* Each length of name puts the secret at another place in base64's groups. */
	for (const char *const *user = WORDS("a", "ab", "abc"); *user; user++) {
		bash(client, format(CURL "-u %s:$TOKEN $SITE/echo", *user));
		assert_contains(host_shell(*state, "cut -c7- ../site/left | base64 -d"),
		                format("%s:" SECRET, *user));
		assert_succeeds(bash(client, CURL "$SITE/left"), STARS "********");
	}
}

static void replies_stream_and_arrive_as_they_were_sent(void **state)
{
	g_autoptr(Client) client = start(*state, "");
	const char *sum = host_shell(*state, "mkfifo ../site/go; seq 3000000 | cksum");
	Result *events = begin_call(client, "bash",
	                            json_pack("{s:s}", "command", WITH_TOKEN "-N $SITE/events"));

	while (!strstr(client->progress->str, "data: first") && !events->done)
		sd_event_run(client->loop, UINT64_MAX);
	assert_false(events->done);
	host_shell(*state, ": >../site/go");
	assert_succeeds(await(client, events), "data: last");

	assert_succeeds(bash(client, WITH_TOKEN "$SITE/big | cksum"), sum);
	assert_succeeds(bash(client, "seq 3000000 | " WITH_TOKEN "--data-binary @- $SITE/sum"),
	                sum);
	assert_succeeds(bash(client, "seq 3000000 | " WITH_TOKEN "-T - $SITE/sum"), sum);
	assert_succeeds(bash(client, WITH_TOKEN "-d '' $SITE/sum"), "4294967295 0");
	assert_succeeds(bash(client, WITH_TOKEN "-I $SITE/head | tr -d '\\r'"),
	                "Set-Cookie: a=1\nSet-Cookie: b=2\nContent-Length: 1234");
	assert_succeeds(bash(client, WITH_TOKEN
	                     "-w '%{http_code}:%{num_connects} ' $SITE/{none,same,closing,a}"),
	                "204:1 304:0 until the end\n200:0 fine\n200:0");
}

static void a_host_that_hangs_up_between_requests_is_called_again(void **state)
{
	g_autoptr(Client) client = start(*state, "");
	const char *sum = host_shell(*state, "mkfifo body; echo later | cksum");
	Result *result = begin_call(
		client, "bash",
		json_pack("{s:s}", "command",
	                  WITH_TOKEN "-N $SITE/idle --next -T body -w %{num_connects} $SITE/sum"));

	while (!strstr(client->progress->str, "idle") && !result->done)
		sd_event_run(client->loop, UINT64_MAX);
	assert_false(result->done);
	assert_eventually(!child_of(server, 0));
	host_shell(*state, "echo later >body");
	assert_succeeds(await(client, result), format("%s0", sum));
}

static void an_endless_head_is_refused_from_either_side(void **state)
{
	g_autoptr(Client) client = start(*state, "");

	for (const char *const *size = WORDS("70000", "200000", "300000"); *size; size++)
		assert_contains(
			bash(client,
		             format("printf 'GET / HTTP/1.1\\r\\nHost: '${SITE#https://}'\\r\\nA: %%0%sd\\r\\nConnection: close\\r\\n\\r\\n' |"
		                    " openssl s_client -quiet ${SITE#https://}",
		                    *size))
				->text,
			"HTTP/1.1 431");
	assert_string_equal(heads(*state), "");
	assert_fails(bash(client, WITH_TOKEN "-f $SITE/endless"),
	             "the reply's head is over 64 KiB");
	assert_succeeds(bash(client, WITH_TOKEN "$SITE/a"), "fine");
}

static void a_named_host_is_reached_directly_and_through_the_http_proxy(void **state)
{
	need_island();
	start_server_at(*state, "site", "DNS:one.test", ISLAND_PUBLIC, "443");

	g_autoptr(Client) client =
		start_for(*state, 1, "hosts=One.Test\n[network]\nallow=two.test");

	for (const char *const *way = WORDS("--noproxy '*'", "--proxy $https_proxy"); *way; way++) {
		assert_succeeds(bash(client, format(WITH_TOKEN "%s https://one.test/a", *way)),
		                "fine");
		assert_contains(heads(*state), "Host: one.test\n");
		assert_true(
			bash(client, format(WITH_TOKEN "-f %s http://one.test/a", *way))->is_error);
		assert_true(bash(client, format(WITH_TOKEN "-f %s http://one.test:443/a", *way))
		                    ->is_error);
	}
	assert_string_equal(heads(*state), "");
}

static void other_clients_trust_the_jails_certificate(void **state)
{
	g_autoptr(Client) client = start(*state, "");

	if (bash(client, "python3 -V && node -v")->is_error)
		skip_because("python3 or node is not installed");
	assert_succeeds(
		bash(client,
	             "python3 -c 'import os, ssl, urllib.request as u\n"
	             "c = ssl.create_default_context(); c.verify_flags |= ssl.VERIFY_X509_STRICT\n"
	             "print(u.urlopen(os.environ[\"SITE\"], context=c).read())'"),
		"fine");
	assert_succeeds(
		bash(client,
	             "node -e 'fetch(process.env.SITE).then(r => r.text()).then(console.log)'"),
		"fine");
}

static void the_certificates_that_settings_name_are_still_trusted(void **state)
{
	int port = start_server(*state, "site", "IP:127.0.0.1");

	host_shell(
		*state,
		"mkdir ~/company; cd ~/company; echo cafile=$PWD/ca.pem >~/.npmrc\n"
		"openssl req -x509 -newkey ed25519 -nodes -subj /CN=company -keyout ../../key -out ca.pem 2>&1");

	g_autoptr(Client) client = start_for(*state, port, "");

	assert_succeeds(
		bash(client,
	             "set -e; for f in $NPM_CONFIG_CAFILE $PIP_CERT; do\n"
	             "openssl verify -trusted $f ~/company/ca.pem; curl -sS --cacert $f $SITE/; done"),
		"OK\nfine");
}

static void a_file_is_read_for_each_request(void **state)
{
	static const char *const rows[][2] = {
		{ "two lines\nof text\n", "one line of ASCII" },
		{ "short\n", "a secret has 8 to 16384 characters" },
	};
	g_autoptr(Client) client = start(*state, "file=~/token");

	assert_fails(bash(client, WITH_TOKEN "-f $SITE/a"),
	             "[credential site] file: cannot open it: No such file");
	for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
		put_file(*state, "../home/token", rows[i][0]);
		assert_fails(bash(client, WITH_TOKEN "-f $SITE/a"), rows[i][1]);
	}
	assert_string_equal(heads(*state), "");
	put_file(*state, "../home/token",
	         "\xef\xbb\xbf"
	         "from-the-file\r\n");
	assert_fails(bash(client, WITH_TOKEN "-f $SITE/a && cat ~/token"), "fine");
	assert_contains(heads(*state), "Bearer from-the-file\n");
}

static void a_command_runs_when_first_needed_and_never_from_the_workspace(void **state)
{
	Scratch *scratch = *state;

	put_file(scratch, "../bin/tell", "#!/bin/sh\necho >>~/runs; echo \"told-$VAULT\"\n");
	host_shell(scratch, "chmod +x ../bin/tell");
	scratch_setenv(scratch, "VAULT", "by-the-vault");
	scratch_setenv(
		scratch, "PATH",
		format(".:%s/bin:%s/bin:%s", scratch->workspace, scratch->root, g_getenv("PATH")));

	g_autoptr(Client) client = start(scratch, "command=tell");

	assert_succeeds(
		bash(client,
	             "mkdir bin; echo 'echo from-the-workspace' | tee tell >bin/tell; chmod +x tell bin/tell"),
		"");
	assert_false(file_exists(scratch, "../home/runs"));
	assert_int_equal(process_named(client->server, "agentd-injector"), 0);
	assert_succeeds(bash(client, WITH_TOKEN "$SITE/a $SITE/b"), "fine\nfine");
	assert_contains(heads(scratch), "Bearer told-by-the-vault\n");
	assert_string_equal(file_text(scratch, "../home/runs"), "\n");

	g_autoptr(Client) failing = start(scratch, "command=echo $TOKEN; echo $TOKEN >&2; exit 3");
	Result *result = bash(failing, WITH_TOKEN "-f $SITE/a");

	assert_fails(result, "[credential site] command: it ended with status 3");
	assert_lacks(result->text, SECRET);
}

static void a_variable_that_is_not_set_gets_no_placeholder(void **state)
{
	g_autoptr(Client) client =
		start(*state, "[credential absent]\nhosts=other.test\nvariable=ABSENT");

	assert_succeeds(bash(client, "echo ${ABSENT-unset} $TOKEN"), "unset " PLACEHOLDER);
}

static void a_section_that_is_wrong_or_unsafe_is_an_error(void **state)
{
	const char *workspace = ((Scratch *)*state)->workspace;
	const char *const rows[][2] = {
		{ "hosts=", "[credential a]: it needs hosts" },
		{ "variable=", "it needs a variable" },
		{ "variable=ghp_not-a-name", "variable must be a name" },
		{ "hosts=*.example.test", "only to hosts that are named" },
		{ "hosts=https://example.test", "is not HOST or HOST:PORT" },
		{ "methods=get", "a method in capitals" },
		{ "paths=v1", "a path that begins with /" },
		{ "file=/a\ncommand=b", "not both" },
		{ "host=a", "the nearest known key is credential NAME.hosts" },
		{ "[credential a b]\nhosts=a", "a section's name is" },
		{ "[credential]\nhosts=a", "credential NAME.hosts" },
		{ "[credential b]\nhosts=a\nvariable=A", "another credential has the variable A" },
		{ format("file=%s/token", workspace), "which tools must not reach" },
		{ format("command=sh %s/token.sh", workspace),
		  "runs outside the jail, and tools can change" },
		{ "command=sh ~/tools/token.sh\n[jail]\nwrite=~/tools", "/home/tools/token.sh" },
		{ "command=sh \"$HOME/tools/token.sh\"\n[jail]\nwrite=~/tools",
		  "/home/tools/token.sh" },
		{ "[jail]\nisolation=landlock", "[credential] needs jail.isolation=namespaces" },
		{ "[jail]\nwrite=" BUILD_DIR "/libexec",
		  "agentd-injector, where tools cannot write" },
	};

	need_namespaces();
	scratch_setenv(*state, "A", SECRET);
	put_file(*state, "../home/tools/token.sh", "echo token");
	for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
		put_file(*state, "../home/.config/agentd/agentd.conf",
		         "[credential a]\nhosts=example.test\nvariable=A\n");
		put_file(*state, "../more.conf", format("[credential a]\n%s\n", rows[i][0]));

		struct run run =
			run_program(*state, WORDS(PROGRAM("toolworker"), "--check", "--workspace",
		                                  ".", "--config", "../more.conf"));

		assert_contains(run.err, rows[i][1]);
		assert_int_equal(run.status, EXIT_USAGE);
	}
}

static void when_a_process_that_holds_the_secret_dies_nothing_is_sent(void **state)
{
	int port = start_server(*state, "site", "IP:127.0.0.1");

	for (const char *const *name = WORDS("agentd-fetcher", "agentd-injector"); *name; name++) {
		g_autoptr(Client) client = start_for(*state, port, "");

		assert_succeeds(bash(client, WITH_TOKEN "$SITE/"), "fine");
		assert_contains(heads(*state), SECRET);

		pid_t victim = process_named(client->server, *name);

		assert_true(victim > 0);
		kill(victim, SIGKILL);
		assert_eventually(!is_alive(victim));
		assert_contains(bash(client, WITH_TOKEN "$SITE/")->text, "[jail: ");
		assert_string_equal(heads(*state), "");
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(git_pushes_while_the_jail_holds_no_secret),
		scratch_test(the_secret_goes_in_headers_and_nowhere_else),
		scratch_test(a_use_that_is_not_listed_is_refused_and_nothing_is_sent),
		scratch_test(a_host_that_cannot_prove_its_name_is_sent_nothing),
		scratch_test(tls_is_ended_only_for_a_credentials_host),
		scratch_test(the_secret_is_taken_out_of_replies),
		scratch_test(replies_stream_and_arrive_as_they_were_sent),
		scratch_test(a_host_that_hangs_up_between_requests_is_called_again),
		scratch_test(an_endless_head_is_refused_from_either_side),
		scratch_test(a_named_host_is_reached_directly_and_through_the_http_proxy),
		scratch_test(other_clients_trust_the_jails_certificate),
		scratch_test(the_certificates_that_settings_name_are_still_trusted),
		scratch_test(a_file_is_read_for_each_request),
		scratch_test(a_command_runs_when_first_needed_and_never_from_the_workspace),
		scratch_test(a_variable_that_is_not_set_gets_no_placeholder),
		scratch_test(a_section_that_is_wrong_or_unsafe_is_an_error),
		scratch_test(when_a_process_that_holds_the_secret_dies_nothing_is_sent),
	};

	island_enter();
	return cmocka_run_group_tests(tests, NULL, NULL);
}
