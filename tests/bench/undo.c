/* What undo costs in a large tree, and in a repository with a long history. */
#include "tests/bench/bench.h"

enum {
	COMMITS = 20000,
	RENAMED = 100000,
};

static const char *state;

static const char *shell(const char *folder, const char *script)
{
	return run(folder, WORDS("bash", "-ec", script));
}

static double megabytes(const char *folder)
{
	return g_ascii_strtod(run(folder, WORDS("du", "-s", "--bytes")), NULL) / 1e6;
}

static Server *start(const char *workspace)
{
	return mcp_greet(
		server_start(workspace, WORDS(PROGRAM("toolworker"), "--stdio", "--workspace",
	                                      workspace, "--state-dir", state)));
}

static void empty_the_state(void *unused G_GNUC_UNUSED)
{
	shell(state, "rm -rf ./*; sync");
}

static void archive(void *folder)
{
	shell(folder, format("tar c . | zstd -q -1 -T2 >'%s/archive'", state));
}

static void first_checkpoint(void *folder)
{
	Server *server = start(folder);

	bash(server, "true", "");
	server_stop(server);
}

static void list_files(void *unused G_GNUC_UNUSED)
{
	expect(strstr(run(linux_tree, WORDS("rg", "--files")), "README"), "rg found no README");
}

static void read_from_nothing(void *unused G_GNUC_UNUSED)
{
	expect(strstr(run(linux_tree, WORDS(PROGRAM("agentctl"), "--state-dir", state, "call",
	                                    "read_file", "path=README")),
	              "Linux kernel"),
	       "that is not Linux's README");
}

static void compare_first_checkpoint(const char *name, const char *folder)
{
	compare(format("The first checkpoint of %s", name), 3,
	        { "`tar \\| zstd -1 -T2`", archive, (void *)folder, empty_the_state },
	        { "**toolworker**", first_checkpoint, (void *)folder, empty_the_state });
	first_checkpoint((void *)folder);
	print_fact("Its store", "%.0f MB, %.2f of the tree", megabytes(state),
	           megabytes(state) / megabytes(folder));
}

/* Times the call, and then undoing it. */
static void time_and_undo(const char *title, const char *folder, const char *command,
                          const char *part)
{
	Server *server = start(folder);

	bash(server, "true", "");

	double began = now_ms();

	bash(server, command, part);

	double done = now_ms();

	json_decref(server_ask(server, "agentd/undo", json_object()));
	print_fact(title, "%.2f s, and %.2f s to undo", (done - began) / 1000,
	           (now_ms() - done) / 1000);
	server_stop(server);
}

static void gc_outside(void *folder)
{
	shell(folder, "git gc -q");
}

static void gc_inside(void *server)
{
	bash(server, "git gc -q", "");
}

static void bench_history(void)
{
	const char *folder = new_folder();

	shell(folder,
	      format("git init -q -b main; awk 'BEGIN { srand(1); for (i = 0; i < %d; i++) {\n"
	             "  print \"commit refs/heads/main\\ncommitter a <a@example.com> \" i \" +0000\\ndata 0\"\n"
	             "  print \"M 644 inline \" i %% 40 \"/\" i %% 2000 \"\\ndata <<END\"\n"
	             "  for (j = 0; j < 300; j++) print rand(), rand(); print \"END\" } }' | git fast-import --quiet\n"
	             "git checkout -qf; git gc -q",
	             COMMITS));
	compare_first_checkpoint(format("a repository of %d commits", COMMITS), folder);

	const char *twin = new_folder();
	Server *server = start(folder);

	shell(folder, format("cp -a . '%s'", twin));
	compare("`git gc` there", 3, { "outside", gc_outside, (void *)twin },
	        { "**toolworker**", gc_inside, server });
	server_stop(server);
	time_and_undo("Removing that repository", folder,
	              "find .git -mindepth 1 -type f -exec unlink {} ';'", "git");
	shell(folder, "git rev-parse -q --verify 'main~9999^{tree}'");
}

void bench_undo(void)
{
	const char *folder = new_folder();

	state = new_folder();
	compare("Reading a file of Linux, from nothing", 10, { "`rg --files`", list_files },
	        { "**`agentctl call read_file`**", read_from_nothing, NULL, empty_the_state });
	compare_first_checkpoint("Linux", linux_tree);
	empty_the_state(NULL);
	bench_history();
	shell(folder,
	      format("mkdir old; cd old; for d in $(seq %d); do mkdir $d; seq $d $((d + 999)) | split -l1 -a3 - $d/; done",
	             RENAMED / 1000));
	time_and_undo(format("Renaming a folder of %d files", RENAMED), folder, "mv old new",
	              "[changed ");
	shell(folder, "test -d old -a ! -e new");
}
