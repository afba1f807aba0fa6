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

static void undo(const struct job *job)
{
	json_decref(server_ask(job->server, "agentd/undo", json_object()));
}

static void remove_all_and_undo(void *data)
{
	struct job *job = data;

	bash(job->server, "rm -r [0-9]*", format("[changed %d files", job->size));
	undo(job);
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

static void make_noise(struct job *job)
{
	run(job->folder, WORDS("sh", "-c", format("head -c %dM /dev/urandom >file", job->size)));
}

static void append_and_undo(void *job)
{
	bash(((struct job *)job)->server, "echo more >>file", "[changed 1 file");
	undo(job);
}

static void make_repository(struct job *job)
{
	make_tree(job);
	run(job->folder, WORDS("git", "init", "-q"));
}

static void commit_and_undo(void *job)
{
	bash(((struct job *)job)->server,
	     "git add .; git -c user.name=a -c user.email=a@example.com commit -qm all", "[git: ");
	undo(job);
}

static void make_folders(struct job *job)
{
	run(job->folder, WORDS("sh", "-c", format("mkdir $(seq %d)", job->size)));
}

static void write_guarded_files(void *job)
{
	bash(((struct job *)job)->server, "for d in *; do echo x >$d/.envrc; done", "put back");
}

static void make_secrets(struct job *job)
{
	run(job->folder,
	    WORDS("sh", "-c",
	          format("for i in $(seq %d); do echo A=hush >.env.$i; done", job->size)));
}

static void read_a_secret(void *job)
{
	bash(((struct job *)job)->server, "grep -c hush .env.1 || echo hidden", "hidden");
}

static void look_up_names(void *data)
{
	struct job *job = data;

	bash(job->server,
	     format("seq -f $RANDOM-%%.0f.test %d | xargs getent ahostsv4 | grep -c STREAM",
	            job->size),
	     format("%d", job->size));
}

static void be_refused(void *data)
{
	struct job *job = data;

	bash(job->server,
	     format("for i in {1..%d}; do : 2>/dev/null <>/dev/tcp/$i.test/80 || ((++n)); done; echo $n",
	            job->size),
	     format("%d", job->size));
}

static void flood_a_terminal(void *data)
{
	struct job *job = data;

	call(job->server, "bash",
	     json_pack("{s:s, s:b}", "command", format("seq %d; echo last", job->size), "terminal",
	               true),
	     "last");
}

static void read_through_mcp(void *data)
{
	call(((struct job *)data)->server, "files__read_text_file",
	     json_pack("{s:s}", "path", "file"), "0123456789abcde");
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
	{ "Adding to a large file, and undoing that", "MiB", 50, 3, make_noise, append_and_undo },
	{ "Committing a tree again, and undoing that", "files", 2000, 3, make_repository,
	  commit_and_undo },
	{ "Putting back guarded files", "files", 200, 3, make_folders, write_guarded_files },
	{ "A command beside hidden secrets", "files", 200, 20, make_secrets, read_a_secret },
	{ "Looking up names", "names", 2000, 3, NULL, look_up_names },
	{ "Refused connections", "hosts", 200, 3, NULL, be_refused },
	{ "A job's output on a terminal", "lines", 20000, 5, NULL, flood_a_terminal },
	{ "An MCP server's reply", "lines", 20000, 10, make_file, read_through_mcp },
};

static struct job job_new(size_t row, int size)
{
	struct job job = { size, new_folder() };
	const char *config = put(
		new_folder(), "agentd.conf",
		format("[jail]\nread=%s\n[mcp files]\ncommand=%s/node_modules/.bin/mcp-server-filesystem .\n",
	               peers, peers));

	job.server = mcp_greet(server_start(
		job.folder, WORDS(PROGRAM("toolworker"), "--stdio", "--workspace", job.folder,
	                          "--state-dir", new_folder(), "--config", config)));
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
