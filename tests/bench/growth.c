/* Each job at one size and at ten times that. Memory is the sum of each process's peak. */
#include "tests/bench/bench.h"

struct job {
	int size;
	const char *folder;
	Server *server;
};

static void make_file(struct job *job)
{
	run(job->folder,
	    WORDS("sh", "-c",
	          format("yes 0123456789abcde | head -n %d >file; echo last 0 >>file", job->size)));
}

static void read_last_line(void *data)
{
	struct job *job = data;

	call(job->server, "read_file",
	     json_pack("{s:s, s:i}", "path", "file", "offset", job->size + 1), "last");
}

static void edit_and_back(void *data)
{
	struct job *job = data;

	for (int i = 0; i < 2; i++)
		call(job->server, "edit_file",
		     json_pack("{s:s, s:s, s:s}", "path", "file", "old_text",
		               i ? "last 1" : "last 0", "new_text", i ? "last 0" : "last 1"),
		     "[changed 1 file");
}

static void flood(void *data)
{
	struct job *job = data;

	bash(job->server, format("yes 0123456789abcde | head -n %d; echo last", job->size), "last");
}

static void make_tree(struct job *job)
{
	run(job->folder,
	    WORDS("bash", "-c",
	          format("for d in {1..%d}; do mkdir $d; for f in {1..100}; do echo $d $f >$d/$f; done; done",
	                 job->size / 100)));
}

static void search(void *data)
{
	call(((struct job *)data)->server, "grep", json_pack("{s:s}", "pattern", "^7 7$"),
	     "7/7:1:");
}

static void remove_all_and_undo(void *data)
{
	struct job *job = data;

	bash(job->server, "rm -r [0-9]*", format("[changed %d files", job->size));
	json_decref(server_ask(job->server, "agentd/undo", json_object()));
}

static void make_log(struct job *job)
{
	for (int i = 0; i < job->size / 2; i++)
		call(job->server, "task_list", json_object(), "");
}

static void verify(void *data)
{
	struct job *job = data;
	json_auto_t *verdict = server_ask(job->server, "agentd/audit_verify", json_object());

	expect(json_is_true(json_object_get(verdict, "intact")) &&
	               json_get_integer(verdict, "records") >= job->size,
	       "the log is not whole");
}

static const struct {
	const char *title, *unit;
	int size, rounds;
	void (*prepare)(struct job *job);
	void (*work)(void *job);
} jobs[] = {
	{ "Reading a file's last line", "lines", 500000, 20, make_file, read_last_line },
	{ "Two edits of a file", "lines", 50000, 20, make_file, edit_and_back },
	{ "A command's output", "lines", 500000, 10, NULL, flood },
	{ "`grep`", "files", 2000, 20, make_tree, search },
	{ "Deleting a tree, and undoing that", "files", 2000, 3, make_tree, remove_all_and_undo },
	{ "Verifying the audit log", "records", 10000, 3, make_log, verify },
};

static struct job job_new(size_t row, int size)
{
	struct job job = { size, new_folder() };

	job.server = mcp_greet(
		server_start(job.folder, WORDS(PROGRAM("toolworker"), "--stdio", "--workspace",
	                                       job.folder, "--state-dir", new_folder())));
	if (jobs[row].prepare)
		jobs[row].prepare(&job);
	bash(job.server, "true", "");
	jobs[row].work(&job);
	return job;
}

static const char *describe(const struct job *job, const char *unit)
{
	g_usleep(G_USEC_PER_SEC / 10); /* for a search's process to go */
	return format("%d %s, in %d MiB", job->size, unit,
	              (int)(tree_total(job->server->pid, "status", "VmHWM:") >> 10));
}

void bench_growth(void)
{
	for (size_t i = 0; i < G_N_ELEMENTS(jobs); i++) {
		struct job small = job_new(i, jobs[i].size), large = job_new(i, 10 * jobs[i].size);

		compare(jobs[i].title, jobs[i].rounds,
		        { describe(&small, jobs[i].unit), jobs[i].work, &small },
		        { describe(&large, jobs[i].unit), jobs[i].work, &large });
		server_stop(small.server);
		server_stop(large.server);
	}
}
