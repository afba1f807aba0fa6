/* What a command costs. */
#include "tests/bench/bench.h"

#define BUILD_COMMAND \
	"rm -rf build && cmake -B build -G Ninja -DBUILD_TESTING=OFF >/dev/null && ninja -C build | tail -1"

/* `true` prints nothing, so each contender first shows that it runs what it is given. */
static const char *command = "true", *output = "";

static void expect_output(const char *text)
{
	expect(text && strstr(text, output), "expected %s, and got %s", output, text);
}

static void bare(void *folder)
{
	expect_output(run(folder, WORDS("/bin/bash", "-c", command)));
}

static void bubblewrap(void *folder)
{
	expect_output(run(folder, WORDS("/usr/bin/bwrap", "--unshare-all", "--die-with-parent",
	                                "--new-session", "--ro-bind", "/", "/", "--dev", "/dev",
	                                "--proc", "/proc", "--tmpfs", "/tmp", "--bind", folder,
	                                folder, "/bin/bash", "-c", command)));
}

static void toolworker(void *server)
{
	bash(server, command, output);
}

/* Codex and our drivers for srt and nono speak this. */
static void command_exec(void *server)
{
	json_auto_t *result =
		server_ask(server, "command/exec",
	                   json_pack("{s:[s, s, s], s:{s:s}}", "command", "/bin/bash", "-c",
	                             command, "sandboxPolicy", "type", "workspaceWrite"));

	expect(json_equal(json_object_get(result, "exitCode"), json_integer(0)), "%s",
	       json_dumps(result, 0));
	expect_output(json_get_text(result, "stdout"));
}

static Server *start_codex(const char *folder)
{
	Server *codex = server_start(
		folder, WORDS(format("%s/codex", peers), "app-server", "--listen", "stdio://"));

	json_decref(server_ask(
		codex, "initialize",
		json_pack("{s:{s:s, s:s}}", "clientInfo", "name", "bench", "version", "1")));
	return codex;
}

static void against_sandboxes(char *folder, Server *ours)
{
	Server *codex = start_codex(folder);
	Server *srt = server_start(folder, WORDS("node", format("%s/srt.mjs", peers)));
	Server *nono =
		server_start(folder, WORDS("python3", format("%s/python/nono_server.py", peers)));
	const struct contender contenders[] = {
		{ "bare `posix_spawn`", bare, folder },
		{ "**toolworker**", toolworker, ours },
		{ "nono, as a library", command_exec, nono },
		{ "bubblewrap", bubblewrap, folder },
		{ "Codex app-server", command_exec, codex },
		{ "srt, as a library", command_exec, srt },
		{ 0 },
	};

	command = "echo $((6 * 7))";
	output = "42";
	for (const struct contender *each = contenders; each->name; each++)
		each->work(each->data);
	command = "true";
	output = "";
	compare_all("The same, among other sandboxes", 100, contenders);
	server_stop(codex);
	server_stop(srt);
	server_stop(nono);
}

static void change_one_file(void *server)
{
	bash(server, "echo $RANDOM$RANDOM >drivers/net/changed", "");
}

void bench_tree(void)
{
	Server *empty = toolworker_start(new_folder(), NULL);
	Server *large = toolworker_start(linux_tree, NULL);

	bash(large, "echo $RANDOM$RANDOM >drivers/net/changed", "[changed 1 file: ");
	server_stop(large);

	double began = now_ms();

	large = toolworker_start(linux_tree, NULL);
	toolworker(large);
	print_fact("A later start there, to its first `bash` result", "%.2f s",
	           (now_ms() - began) / 1000);
	run("/", WORDS("sync"));
	compare("`bash` running `true`, by workspace", 2000, { "empty", toolworker, empty },
	        { "Linux", toolworker, large });

	Server *without = toolworker_start(linux_tree, "undo.enabled=false");

	/* Each keeper also has the other's last change to look at, which counts against undo. */
	compare("Changing one file in Linux", 1000, { "undo off", change_one_file, without },
	        { "undo on", change_one_file, large });
	server_stop(large);
	server_stop(without);
	server_stop(empty);
}

static Server *started;

static void start_and_run(void *folder)
{
	toolworker(started = toolworker_start(folder, NULL));
}

static void stop(void *unused G_GNUC_UNUSED)
{
	server_stop(started);
}

void bench_build(void)
{
	char *outside = (char *)new_folder(), *inside = (char *)new_folder();

	for (const char *const *folder = WORDS(outside, inside); *folder; folder++)
		run(SOURCE_DIR,
		    WORDS("sh", "-c", "git ls-files -z | xargs -0 cp --parents -t \"$0\"",
		          *folder));

	Server *ours = toolworker_start(inside, NULL);

	command = BUILD_COMMAND;
	output = "] ";
	compare("Building this project", 9, { "outside", bare, outside },
	        { "**in the jail**", toolworker, ours });
	server_stop(ours);
}

void bench_commands(void)
{
	char *empty = (char *)new_folder(), *small = (char *)new_folder();
	Server *ours = toolworker_start(empty, NULL);

	compare("`bash` running `true`", 2000, { "bare `posix_spawn`", bare, empty },
	        { "**toolworker**", toolworker, ours });
	against_sandboxes(empty, ours);
	server_stop(ours);
	run(SOURCE_DIR, WORDS("cp", "-r", "common", "policy", small));
	compare("From nothing to the first result", 200, { "bubblewrap", bubblewrap, small },
	        { "**toolworker**", start_and_run, small, stop });
}

static void agentctl_exec(void *folder)
{
	run(folder, WORDS(PROGRAM("agentctl"), "exec", "--", "true"));
}

static void pipe_through(const char *folder, const char *program)
{
	const char *count =
		run(folder,
	            WORDS("/bin/sh", "-c", format("head -c 1G /dev/zero | %s | wc -c", program)));

	expect(text_equal(count, "1073741824\n"), "%s passed on %s bytes", program, count);
}

static void cat_outside(void *folder)
{
	pipe_through(folder, "cat");
}

static void cat_inside(void *folder)
{
	pipe_through(folder, PROGRAM("agentctl") " exec -- cat");
}

void bench_exec(void)
{
	char *small = (char *)new_folder();

	run(SOURCE_DIR, WORDS("cp", "-r", "common", "policy", small));
	compare("Running `true`, from start to exit", 200, { "bubblewrap", bubblewrap, small },
	        { "**`agentctl exec`**", agentctl_exec, small });
	compare("1 GiB through `cat`, between two pipes", 9, { "outside", cat_outside, small },
	        { "**`agentctl exec`**", cat_inside, small });
}
