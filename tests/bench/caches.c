/* An unchanged project's build, as a new conversation's first command. */
#include "tests/bench/bench.h"

struct project {
	const char *folder, *command, *output;
	Server *server;
};

static void outside(void *data)
{
	struct project *project = data;

	expect(strstr(run(project->folder, WORDS("/bin/bash", "-c", project->command)),
	              project->output),
	       "%s was not warm", project->command);
}

static void inside(void *data)
{
	struct project *project = data;

	bash(project->server, project->command, project->output);
}

static void next_conversation(void *data)
{
	struct project *project = data;

	if (project->server)
		server_stop(project->server);
	project->server = toolworker_start(project->folder, NULL);
	bash(project->server, "true", "");
}

/* `output` shows that nothing was built again. */
static void compare_warm(const char *title, const char *name, const char *command,
                         const char *output)
{
	const char *source = format("%s/%s/.", peers, name);
	struct project theirs = { new_folder(), command, output },
		       ours = { new_folder(), command, output };

	if (!g_file_test(source, G_FILE_TEST_IS_DIR))
		return print_fact(title, "skipped: its toolchain is not installed");
	run(source, WORDS("cp", "-r", ".", theirs.folder));
	run(source, WORDS("cp", "-r", ".", ours.folder));
	run(theirs.folder, WORDS("/bin/bash", "-c", command));
	next_conversation(&ours);
	call(ours.server, "bash", json_pack("{s:s, s:i}", "command", command, "timeout", 600), "");
	next_conversation(&ours);
	compare(title, 20, { "outside", outside, &theirs },
	        { "**a new conversation**", inside, &ours, next_conversation });
	server_stop(ours.server);
}

void bench_caches(void)
{
	compare_warm("An unchanged `go test`", "go", "go test ./...", "(cached)");
	compare_warm("An unchanged `cargo build`", "rust", "cargo build --offline -v 2>&1",
	             "Fresh regex v");
}
