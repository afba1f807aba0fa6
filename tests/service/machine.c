#include "tests/service/machine.h"

static Scratch *scratch;

static const char **command_as(const char *user, const char *script)
{
	const char *whole =
		format("cd; export LANG=C.UTF-8 XDG_RUNTIME_DIR=/run/user/$UID; %s", script);
	const char *words[] = { "setpriv",     "--reuid", user,  "--regid",  user, "--init-groups",
		                "--reset-env", "bash",    "-eo", "pipefail", "-c", whole,
		                NULL };

	return (const char **)until_teardown(g_memdup2(words, sizeof words));
}

struct run try_as(const char *user, const char *script)
{
	return run_program(scratch, command_as(user, script));
}

static struct run expect(const char *user, const char *script, bool success)
{
	struct run run = try_as(user, script);

	if ((run.status == 0) == success)
		return run;
	fprintf(stderr, "%s$ %s\n%s%s\nThe journal:\n%s", user, script, run.out, run.err,
	        try_as("root", "journalctl --lines 8").out);
	fail_msg("status %d", run.status);
	return run;
}

const char *as(const char *user, const char *script)
{
	return expect(user, script, true).out;
}

const char *refused_as(const char *user, const char *script)
{
	struct run run = expect(user, script, false);

	return format("%s%s", run.out, run.err);
}

pid_t start_as(const char *user, const char *script)
{
	return start_program(scratch, command_as(user, script), NULL);
}

const char *jailed(const char *command)
{
	return format("agentctl --system call bash command=%s",
	              until_teardown(g_shell_quote(command)));
}

const char *property(const char *unit, const char *name)
{
	return g_strchomp(
		(char *)as("root", format("systemctl show --value -p %s '%s'", name, unit)));
}

const char *journal(const char *matches)
{
	return as("root", format("journalctl --sync; journalctl -q --all -o verbose %s", matches));
}

static void install(void)
{
	as("root",
	   "dpkg --install /opt/agentd_*.deb\n"
	   "for user in alice bob carol dave; do id $user || useradd -Um -p '*' $user; done\n"
	   "usermod -G agentd-default alice; usermod -G agentd-default dave\n"
	   "usermod -G agentd-auditors carol; usermod -G '' bob");
}

int machine_setup(void **state)
{
	if (access("/etc/agentd-scratch-container", F_OK) < 0) {
		fprintf(stderr,
		        "This adds users and removes files, so only tests/service/run may start it.\n");
		exit(EXIT_USAGE);
	}
	if (scratch_setup((void **)&scratch) != 0)
		return -1;
	*state = mock_model_start(scratch);
	install();
	as("root", format("echo " MOCK_KEY " >/etc/agentd/api-key\n"
	                  "printf '[model]\\nbase_url=%s\\n' >>/etc/agentd/service.conf",
	                  mock_url(*state)));
	return 0;
}

int machine_teardown(void **state)
{
	as("root", "systemctl stop 'user@*'; dpkg --purge agentd; systemctl reset-failed\n"
	           "rm -rf /srv/agentd /var/lib/agentd /home/*/{.[a-z]*,*}\n"
	           "journalctl --sync; journalctl --rotate; rm -f /{run,var}/log/journal/*/*@*");
	mock_model_free(*state);
	return scratch_teardown((void **)&scratch);
}
