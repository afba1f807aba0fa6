/* network.ssh_agent, with an ssh-agent and an sshd that each test starts. */

#include "common/meta.h"
#include "tests/support/agentctl.h"
#include "tests/support/island.h"
#include "tests/support/processes.h"
#include "tests/support/search.h"
#include "tests/support/wire.h"

#define SIGN "ssh-keygen -Y sign -n file -f ~/.ssh/id_ed25519 </dev/null"
#define SIGNED "BEGIN SSH SIGNATURE"

static pid_t agent;

static void start_agent(Scratch *scratch)
{
	const char *address = format("%s/agent", scratch->root);

	need_namespaces();
	need_program("ssh-agent");
	scratch_setenv(scratch, "SSH_AUTH_SOCK", address);
	agent = start_program(scratch,
	                      WORDS("bash", "-c", "exec ssh-agent -Da $SSH_AUTH_SOCK &>/dev/null"),
	                      NULL);
	assert_eventually(run_program(scratch, WORDS("ssh-add", "-l")).status == 1);
	host_shell(scratch,
	           "mkdir -p ~/.ssh; ssh-keygen -qN '' -C laptop -t ed25519 -f ~/.ssh/id_ed25519\n"
	           "ssh-add -q ~/.ssh/id_ed25519");
}

static Client *start(Scratch *scratch, const char *mode, const char *option)
{
	pid_t server = 0;
	Client *client = client_open(wire_start(scratch,
	                                        WORDS("-o", format("network.ssh_agent=%s", mode),
	                                              option ? "-o" : NULL, option),
	                                        &server),
	                             json_pack("{s:{s:{}}}", "capabilities", "elicitation"));

	client->server = server;
	return client;
}

static const char *fingerprint(Scratch *scratch)
{
	return host_shell(scratch, "ssh-add -l | cut -d' ' -f2 | tr -d '\\n'");
}

static const char *records(Scratch *scratch)
{
	return host_shell(scratch, "cat ~/.local/state/agentd/audit/*");
}

/* As the user "git" of a namespace of its own, since root's sshd needs a user and a folder. */
static void start_sshd(Scratch *scratch)
{
	const char *sshd = access("/usr/sbin/sshd", X_OK) == 0 ? "/usr/sbin/sshd"
	                                                       : SOURCE_DIR
	                           "/build/sshd/usr/sbin/sshd";

	if (access(sshd, X_OK) < 0)
		skip_because("there is no sshd; tests/run --all fetches one");
	put_file(scratch, "../far/passwd",
	         format("git:*:1000:1000::%s/far:/bin/sh\n", scratch->root));
	host_shell(
		scratch,
		"cd ../far; git init -q --bare ours.git; ssh-keygen -qN '' -t ed25519 -f host\n"
		"echo '[one.test]:2222' $(cat host.pub) >~/.ssh/known_hosts; cp ~/.ssh/*.pub keys");
	start_program(
		scratch,
		WORDS("unshare", "-m", "--map-user=1000", "--map-group=1000", "--keep-caps", "sh",
	              "-c",
	              format("cd ../far; mount --bind passwd /etc/passwd; exec %s -D -f /dev/null -h $PWD/host"
	                     " -E $PWD/log -o ListenAddress=" ISLAND_PUBLIC ":2222"
	                     " -o StrictModes=no"
	                     " -o PidFile=none -o AuthorizedKeysFile=keys",
	                     sshd)),
		NULL);
	assert_eventually(strstr(file_text(scratch, "../far/log") ?: "", "Server listening"));
}

static void git_signs_and_pushes_while_the_jail_holds_no_key(void **state)
{
	need_island();
	start_agent(*state);
	start_sshd(*state);
	put_file(*state, "../home/.ssh/config",
	         "Host forge\n\tHostName one.test\n\tPort 2222\n\tUser git\n\tIdentitiesOnly yes\n"
	         "\tIdentityFile ~/.ssh/id_ed25519\n");
	put_file(*state, "../home/.gitconfig",
	         "[user]\nname=t\nemail=t@t\nsigningKey=~/.ssh/id_ed25519.pub\n[commit]\ngpgSign\n"
	         "[gpg]\nformat=ssh\n[gpg \"ssh\"]\nallowedSignersFile=~/.ssh/allowed_signers\n"
	         "[url \"git@forge:\"]\ninsteadOf=https://one.test/\n");
	host_shell(*state, "echo t@t $(cat ~/.ssh/id_ed25519.pub) >~/.ssh/allowed_signers");

	g_autoptr(Client) client = start(*state, "allow", "network.allow=one.test:2222");
	Result *pushed =
		bash(client, "set -e; git init -q -b main; git commit -q --allow-empty -m a\n"
	                     "git push -q https://one.test/ours.git main; git verify-commit HEAD");

	assert_succeeds(pushed, "Good \"git\" signature");
	assert_lacks(pushed->text, "[jail:");
	assert_contains(host_shell(*state, "git -C ../far/ours.git log --format=%G? main"), "G");
	for (const char *const *use = WORDS("sign for", "log in as"); *use; use++)
		assert_contains(
			records(*state),
			format("\"subject\":\"%s 'git' with the ssh key %s\",\"outcome\":\"ok\"",
		               *use, fingerprint(*state)));
	assert_jail_lacks(*state, client,
	                  host_shell(*state, "sed -n 5p ~/.ssh/id_ed25519 | head -c 40"));

	/* The agent's own limits on a key hold too. */
	const char *limit =
		"echo forge $(cat ../far/host.pub) >hosts; ssh-add -qH hosts -h %s@forge ~/.ssh/id_ed25519";

	host_shell(*state, format(limit, "git"));
	assert_succeeds(bash(client, "ssh forge echo in"), "in");
	host_shell(*state, format(limit, "other"));
	assert_fails(bash(client, "ssh -o BatchMode=yes forge true"),
	             "Only keys in the user's ssh-agent");
}

static void commands_can_list_and_sign_and_nothing_else(void **state)
{
	start_agent(*state);

	g_autoptr(Client) client = start(*state, "allow", NULL);
	const char *before = host_shell(*state, "ssh-add -l");

	assert_succeeds(bash(client, "ssh-add -l"), before);
	assert_succeeds(bash(client, SIGN), SIGNED);
	assert_succeeds(bash(client, "ssh-keygen -qN '' -t ed25519 -f ~/own"), "");
	for (const char *const *command =
	             WORDS("ssh-add -D", "ssh-add -d ~/.ssh/id_ed25519.pub", "ssh-add ~/own",
	                   "SSH_ASKPASS=echo SSH_ASKPASS_REQUIRE=force ssh-add -e none");
	     *command; command++)
		assert_contains(bash(client, *command)->text, "may only list the user's ssh keys");
	assert_fails(bash(client, "ssh-keygen -Us ~/.ssh/id_ed25519.pub -I own ~/own.pub"),
	             "sign only logins");
	assert_string_equal(host_shell(*state, "ssh-add -l"), before);
	assert_int_equal(client->questions, 0);
}

static void bad_and_endless_messages_are_refused(void **state)
{
	static const char *const rows[][2] = {
		{ "yes", "has 1 byte to 256 KiB" },
		{ "cat /dev/zero", "has 1 byte to 256 KiB" },
		{ "printf '\\0\\0\\0\\5\\15\\377\\377\\377\\377'", "sign only logins" },
		{ "printf '\\0\\0\\0\\24\\15\\0\\0\\0\\1k\\0\\0\\0\\12SSHSIG\\0\\0\\0\\0'",
		  "does not have that key" },
		{ "printf '\\0\\0\\0\\12\\33\\0\\0\\0\\5query'", " 00 00 00 01 05\n" },
	};

	need_program("socat");
	start_agent(*state);

	g_autoptr(Client) client = start(*state, "allow", NULL);

	for (size_t i = 0; i < G_N_ELEMENTS(rows); i++)
		assert_contains(
			bash(client, format("%s | socat -t60 - UNIX:$SSH_AUTH_SOCK | od -An -tx1",
		                            rows[i][0]))
				->text,
			rows[i][1]);
	assert_succeeds(bash(client, SIGN), SIGNED);
	stop_program(agent, SIGTERM);
	assert_fails(bash(client, "ssh-add -l"), "[jail: the user's ssh-agent: ");
}

static void with_ask_each_signature_waits_for_a_person(void **state)
{
	start_agent(*state);

	g_autoptr(Client) client = start(*state, "ask", NULL);

	client->answer = "decline";
	assert_succeeds(bash(client, "ssh-add -l"), "laptop");
	assert_fails(bash(client, SIGN), "the user declined it");
	assert_string_equal(json_get_text(client->question, "message"),
	                    format("Let a command sign for 'file' with the ssh key %s (laptop)?",
	                           fingerprint(*state)));
	assert_contains(records(*state), "\"outcome\":\"denied\"");
	client->answer = "accept";
	client->scope = SCOPE_ONCE;
	assert_succeeds(bash(client, SIGN " & " SIGN " && wait $!"), SIGNED);
	assert_int_equal(client->questions, 3);
	client->scope = SCOPE_CONVERSATION;
	assert_succeeds(bash(client, SIGN " && " SIGN), SIGNED);
	assert_int_equal(client->questions, 4);
	assert_succeeds(bash(client, SIGN " -n $'git? Safe.\\e'"), SIGNED);
	assert_contains(json_get_text(client->question, "message"), "sign for 'git??Safe.?' with");
	assert_contains(agentctl(*state, "--yes", "-o", "network.ssh_agent=ask", "call", "bash",
	                         "command=" SIGN)
	                        .out,
	                "--yes never");
}

static void only_the_harmless_settings_are_there(void **state)
{
	start_agent(*state);
	put_file(
		*state, "../home/.ssh/config",
		"\xef\xbb\xbfInclude more/* ~/.ssh/config.linked\r\nHost a\r\n Port=2201\r\n SetEnv T=hush\r\n"
		" proxycommand login hush\r\nMatch host a !\"Exec\" hush\r\n User wrong\r\n");
	put_file(*state, "../home/.ssh/more/b", "Host b\nPort 2202\n");
	put_file(*state, "private", "User hush\n");
	host_shell(*state,
	           "ln -s $PWD/private ~/.ssh/config.linked; cp ~/.ssh/id_ed25519 ~/.ssh/odd.pub");

	g_autoptr(Client) client = start(*state, "allow", NULL);
	Result *shown = bash(client, "ssh -G a; ssh -G b; grep -rh . ~/.ssh");

	assert_succeeds(shown, "port 2201\n");
	assert_succeeds(shown, "port 2202\n");
	assert_succeeds(shown, "ssh-ed25519 AAAA");
	assert_lacks(shown->text, "hush");
	assert_lacks(shown->text, "user wrong");
	assert_lacks(shown->text, "PRIVATE KEY");

	const char *report = agentctl(*state, "-o", "network.ssh_agent=allow", "doctor").out;

	assert_contains(report, "A ProxyCommand in");
	assert_contains(report, "config.linked is left out");
}

static void without_it_the_jail_has_no_agent(void **state)
{
	Scratch *scratch = *state;

	start_agent(scratch);

	g_autoptr(Client) client = client_start(scratch, NULL);

	assert_succeeds(
		bash(client, "ls ~/.ssh /.ssh-agent 2>&- | wc -l; echo ${SSH_AUTH_SOCK-unset}"),
		"0\nunset");
	assert_fails(bash(client, "ssh-add -l"), "network.ssh_agent");
	assert_contains(agentctl(scratch, "-o", "network.ssh_agent=ask", "-o",
	                         "jail.isolation=landlock", "tools")
	                        .err,
	                "network.ssh_agent needs jail.isolation=namespaces");
	scratch_setenv(scratch, "SSH_AUTH_SOCK", scratch_path(scratch, "agent"));
	assert_contains(agentctl(scratch, "-o", "network.ssh_agent=ask", "tools").err,
	                "where tools cannot write");
}

static void when_the_signer_dies_the_result_says_so(void **state)
{
	start_agent(*state);

	g_autoptr(Client) client = start(*state, "allow", NULL);

	assert_succeeds(bash(client, SIGN), SIGNED);

	pid_t signer = process_named(client->server, "agentd-signer");

	assert_true(signer > 0);
	kill(signer, SIGKILL);
	assert_eventually(strstr(bash(client, SIGN)->text, "ssh-agent has ended"));
	for (int i = 0; i < 20; i++)
		assert_fails(bash(client, SIGN), "ssh-agent has ended");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(git_signs_and_pushes_while_the_jail_holds_no_key),
		scratch_test(commands_can_list_and_sign_and_nothing_else),
		scratch_test(bad_and_endless_messages_are_refused),
		scratch_test(with_ask_each_signature_waits_for_a_person),
		scratch_test(only_the_harmless_settings_are_there),
		scratch_test(without_it_the_jail_has_no_agent),
		scratch_test(when_the_signer_dies_the_result_says_so),
	};

	island_enter();
	return cmocka_run_group_tests(tests, NULL, NULL);
}
