/* Random work on a repository, with ignored and large files, while things go wrong. Every byte that
 * the user had must be in the workspace, or come back. SEED and ROUNDS give other series. */
#include <fcntl.h>
#include <signal.h>

#include "common/files.h"
#include "tests/support/checkpoints.h"
#include "tests/support/faults.h"
#include "tests/support/wire.h"

#define PICK(array) (array)[chance_below(G_N_ELEMENTS(array))]

/* `large` takes several chunks. `huge` is past undo.max_file_size. */
#define SET_UP \
	"git init -q; printf 'data/\\nhuge*\\nlarge\\n' >.gitignore; mkdir src data\n" \
	"for name in src/{a,b,c} data/{a,b}; do echo $name >$name; done\n" \
	"seq 50000 >large; seq 80000 >huge; git add .; git commit -qm 1; git branch side"

static const char *const files[] = { "src/a", "src/b", "src/c", "data/a", "data/b", "large" };

/* Any may fail. */
static const char *const operations[] = {
	"echo $RANDOM >>%s",
	"echo $RANDOM >>%s; git commit -qam $RANDOM",
	"sed -i 1i$RANDOM %s",
	"rm %s",
	"mv %s src/moved",
	"gzip -f %s",
	"mv data src/data$RANDOM",
	"tar czf data.tgz data && rm -r data",
	"git add -A; git commit -qm $RANDOM",
	"git checkout -q side || git checkout -qf main",
	"git checkout -qb b$RANDOM HEAD~",
	"git rebase main",
	"git reset -q --hard HEAD~",
	"git stash -u",
	"git stash pop",
	"git clean -fdq",
	"git reflog expire --expire=now --all; git gc -q --prune=now",
	"gzip huge",
};

enum fault {
	NO_FAULT,
	USER_WRITES,
	KILL_IN_CALL,
	KILL_IN_UNDO,
	FULL_IN_CALL,
	FULL_IN_UNDO,
	FAULTS,
};

struct trial {
	Scratch *scratch;
	Client *client;
	const char *disk;
	enum fault fault;
	int64_t call_us,
		undo_us; /* how long the last of each took, so that a fault can hit the next */
	int undone;
};

/* A line for each file, ref, staged path and entry of a reflog. */
static const char *state_of(Scratch *scratch)
{
	return host_shell(scratch,
	                  "find . -name .git -prune -o -type f -exec cksum {} + | sort\n"
	                  "git for-each-ref; git ls-files -s; git fsck --no-dangling 2>&1\n"
	                  "grep -r '' .git/HEAD .git/logs | sort");
}

static void on_reply(void *done, json_t *result, const GError *error)
{
	*(bool *)done = true;
}

static void kill_keeper(const Client *client)
{
	pid_t keeper = keeper_of(client);

	if (keeper)
		kill(keeper, SIGKILL);
	assert_eventually(!keeper || !is_alive(keeper));
}

static const char *work(struct trial *trial)
{
	const char *script = "exec >/dev/null 2>&1";

	for (int count = 1 + chance_below(4); count > 0; count--)
		script = format("%s\n%s", script, format(PICK(operations), PICK(files)));
	if (g_getenv("ROUNDS"))
		print_message("fault %d: %s\n", trial->fault, script);

	G_GNUC_UNUSED auto_fd int filler =
		trial->fault == FULL_IN_CALL ? disk_fill(trial->disk, chance_below(400000)) : -1;
	int64_t began = g_get_monotonic_time();
	Result *result = begin_call(trial->client, "bash", json_pack("{s:s}", "command", script));

	if (trial->fault == KILL_IN_CALL) {
		g_usleep(trial->call_us * chance_below(100) / 100);
		kill_keeper(trial->client);
	}
	await(trial->client, result);
	trial->call_us = g_get_monotonic_time() - began;
	return call_name(result);
}

static void append(Scratch *scratch, const char *path, const char *line)
{
	auto_fd int fd = open(scratch_path(scratch, path), O_WRONLY | O_APPEND | O_CLOEXEC);

	if (fd < 0)
		put_file(scratch, "mine", line);
	else
		assert_true(write_all(fd, line, strlen(line)));
}

static bool workspace_has(Scratch *scratch, const char *line)
{
	return run_program(scratch, WORDS("grep", "-rqF", line, ".")).status == 0;
}

/* `line` is the user's, if they are to write. */
static void undo_with_fault(struct trial *trial, const char *call, const char *line)
{
	Client *client = trial->client;
	G_GNUC_UNUSED auto_fd int filler =
		trial->fault == FULL_IN_UNDO ? disk_fill(trial->disk, chance_below(3) * 8192) : -1;
	bool done = false;

	rpc_request(client->rpc, "agentd/undo", json_pack("{s:s}", "call", call), on_reply, &done);
	g_usleep(trial->undo_us * chance_below(100) / 100);
	if (trial->fault == KILL_IN_UNDO)
		kill_keeper(client);
	if (trial->fault == USER_WRITES)
		append(trial->scratch, PICK(files), line);
	assert_eventually(sd_event_run(client->loop, 0) >= 0 && done);
}

static void check_users_line(struct trial *trial, const char *call)
{
	const char *line = format("saved during the undo of %s", call);

	undo_with_fault(trial, call, line);
	assert_true(workspace_has(trial->scratch, line));
	undo(trial->client, format("{'call':'%s','force':true}", call));
	if (!workspace_has(trial->scratch, line))
		assert_done(redo(trial->client, "{}"));
	assert_true(workspace_has(trial->scratch, line));
}

/* A reflog that may hold the user's later commits is left, but then the undo must say so. */
static void assert_has_lines(const char *text, const char *wanted, const char *said)
{
	g_auto(GStrv) lines = g_strsplit(wanted, "\n", -1);

	for (char **line = lines; *line; line++)
		if (g_str_has_prefix(*line, ".git/logs/") && !strstr(text, *line))
			assert_contains(said, "its reflog: what the call left there was not kept");
		else
			assert_contains(text, *line);
}

static void play_round(struct trial *trial)
{
	Scratch *scratch = trial->scratch;
	Client *client = trial->client;

	host_shell(scratch, "mkdir -p src data; echo $RANDOM | tee -a src/a data/a\n"
	                    "[ -e large ] || seq 50000 >large");
	assert_eventually(!bash(client, "true")->is_error);

	const char *before = state_of(scratch), *call = work(trial), *after = state_of(scratch);

	/* The first request may go to a keeper that has just died. */
	assert_eventually(!strstr(request(client, "agentd/changes", "{}"), "refused: "));
	if (text_equal(before, after))
		return;
	if (!file_exists(scratch, "huge")) {
		const char *refusal = undo(client, "{}");

		if (trial->fault == KILL_IN_CALL && strstr(refusal, "the call was interrupted"))
			assert_contains(undo(client, "{'dry_run':true}"), "undo.max_file_size");
		else
			assert_contains(refusal, "huge: it is gone, and cannot be restored");
		assert_string_equal(state_of(scratch), after);
		host_shell(scratch, "gunzip huge.gz");
		return;
	}
	if (trial->fault == USER_WRITES)
		return check_users_line(trial, call);
	if (trial->fault == KILL_IN_UNDO || trial->fault == FULL_IN_UNDO)
		undo_with_fault(trial, call, NULL);
	assert_eventually(!strstr(request(client, "agentd/changes", "{}"), "refused: "));

	int64_t began = g_get_monotonic_time();
	const char *said = undo(client, format("{'call':'%s','force':%s}", call,
	                                       trial->fault == FULL_IN_CALL ? "true" : "false"));

	/* A keeper that dies during its last look cannot say where the call's changes ended. */
	if (trial->fault == KILL_IN_CALL && strstr(said, "the call was interrupted")) {
		assert_string_equal(state_of(scratch), after);
		said = undo(client, format("{'call':'%s','force':true}", call));
	}
	trial->undo_us = g_get_monotonic_time() - began;
	trial->undone++;
	if (!strstr(said, "there is nothing to undo")) /* unless the first one got through */
		assert_done(said);
	/* What the call made and the store had no room for is left. */
	if (trial->fault == FULL_IN_CALL)
		return assert_has_lines(state_of(scratch), before, said);
	assert_string_equal(state_of(scratch), before);
	if (trial->fault == NO_FAULT || trial->fault == KILL_IN_CALL) {
		assert_done(redo(client, "{}"));
		assert_string_equal(state_of(scratch), after);
	}
}

static void play(Scratch *scratch, const char *disk)
{
	int rounds = g_ascii_strtoll(g_getenv("ROUNDS") ?: "18", NULL, 10);
	pid_t server = 0;

	need_git(scratch);
	disk_mount(disk);
	host_shell(scratch, SET_UP);

	g_autoptr(Client) client = client_open(
		wire_start(scratch,
	                   WORDS("-o", "undo.max_file_size=400K", "-o", "undo.max_size=16M"),
	                   &server),
		json_pack("{s:{s:{}}}", "capabilities", "elicitation"));
	struct trial trial = { scratch, client, disk };

	client->server = server;
	client->answer = "accept";
	for (int round = 0; round < rounds; round++) {
		trial.fault = round % FAULTS;
		/* Git itself loses work on a full disk. */
		if (trial.fault == FULL_IN_CALL && disk == scratch->workspace)
			trial.fault = FULL_IN_UNDO;
		play_round(&trial);
	}
	assert_true(trial.undone > rounds / 4);
}

static void no_byte_is_lost_with_a_small_workspace_disk(void **state)
{
	play(*state, ((Scratch *)*state)->workspace);
}

static void no_byte_is_lost_with_a_small_disk_for_the_store(void **state)
{
	play(*state, format("%s/undo", ((Scratch *)*state)->state));
}

static int teardown(void **state)
{
	disk_unmount();
	return scratch_teardown(state);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(no_byte_is_lost_with_a_small_workspace_disk,
		                                scratch_setup, teardown),
		cmocka_unit_test_setup_teardown(no_byte_is_lost_with_a_small_disk_for_the_store,
		                                scratch_setup, teardown),
	};

	own_the_mounts();
	return cmocka_run_group_tests(tests, NULL, NULL);
}
