#include "toolworker/jailed/worker/jobs.h"

#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "common/files.h"
#include "common/scope.h"
#include "toolworker/jailed/worker/capture.h"
#include "toolworker/jailed/worker/command.h"

enum {
	LARGEST_FILE = 64 << 20, /* of saved output, or a 32nd of jail.scratch_size if less */
	OUTPUTS_KEPT = 8,        /* then the oldest is removed */
	READ_SIZE = 64 << 10,
	WAIT_INTERVAL_US = 5000,
};

struct jobs {
	const char *folder;
	uint64_t file_limit;
	_Atomic int64_t last_job, last_output;
	atomic_bool is_used; /* until then the table takes no memory, unless it is read */
	struct job table[MOST_JOBS];
};

struct jobs *jobs_new(const char *tmp, int64_t scratch_size)
{
	struct jobs *jobs =
		mmap(NULL, sizeof *jobs, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	if (jobs == MAP_FAILED)
		g_error("mmap: %s", g_strerror(errno));
	jobs->folder = g_build_filename(tmp, ".output", NULL);
	/* So that output alone cannot fill the jail's /tmp. */
	jobs->file_limit = MIN(LARGEST_FILE, scratch_size / (4 * OUTPUTS_KEPT));
	return jobs;
}

const char *jobs_folder(const struct jobs *jobs)
{
	return jobs->folder;
}

uint64_t jobs_file_limit(const struct jobs *jobs)
{
	return jobs->file_limit;
}

static char *file_path(const struct jobs *jobs, const char *kind, int64_t number)
{
	return g_strdup_printf("%s/%s-%" PRId64 ".txt", jobs->folder, kind, number);
}

/* Removes the file of the same kind that was numbered `replaced`. */
static int create(const struct jobs *jobs, const char *kind, int64_t number, int64_t replaced)
{
	g_autofree char *path = file_path(jobs, kind, number);
	g_autofree char *old = file_path(jobs, kind, replaced);

	unlink(old);
	mkdir(jobs->folder, 0700);
	return open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
}

char *jobs_open_output(struct jobs *jobs, int *fd)
{
	int64_t number = ++jobs->last_output;

	*fd = create(jobs, "command", number, number - OUTPUTS_KEPT);
	return file_path(jobs, "command", number);
}

struct job *jobs_add(struct jobs *jobs, int *log, GError **error)
{
	jobs->is_used = true;
	/* Round the table, so that an ended job can be asked about for as long as possible. */
	for (size_t tried = 0; tried < MOST_JOBS; tried++) {
		struct job *job = &jobs->table[(jobs->last_job + tried) % MOST_JOBS];

		if (!atomic_compare_exchange_strong(&job->runner, &(int){ 0 }, getpid()))
			continue;

		int64_t replaced = job->id;

		job->status = -1;
		job->shown = 0;
		job->has_terminal = false;
		job->input_length = 0;
		*job->line = '\0';
		job->id = ++jobs->last_job;
		if ((*log = create(jobs, "job", job->id, replaced)) >= 0)
			return job;
		job->runner = 0;
		failure_errno(error, "cannot make the job's log in %s", jobs->folder);
		return NULL;
	}
	failure(error, "%d background jobs are running already; end one with job_stop", MOST_JOBS);
	return NULL;
}

json_t *jobs_running(const struct jobs *jobs)
{
	json_t *running = json_array();

	for (const struct job *job = jobs->table; job < jobs->table + MOST_JOBS; job++)
		if (job->runner)
			json_array_append_new(
				running,
				json_pack("{s:I, s:o}", "id", (json_int_t)job->id, "title",
			                  json_from_bytes(job->title,
			                                  strnlen(job->title, sizeof job->title))));
	return running;
}

struct job *jobs_find(struct jobs *jobs, int64_t id, GError **error)
{
	g_autoptr(GString) running = g_string_new(NULL);

	for (struct job *job = jobs->table; job < jobs->table + MOST_JOBS; job++) {
		if (job->id == id && id != 0)
			return job;
		if (job->runner)
			g_string_append_printf(running, "%s%" PRId64, running->len ? ", " : "",
			                       job->id);
	}
	failure(error, "there is no job %" PRId64 ". Running: [%s]", id, running->str);
	return NULL;
}

void jobs_runner_died(struct jobs *jobs, pid_t runner)
{
	for (struct job *job = jobs->table; jobs->is_used && job < jobs->table + MOST_JOBS; job++)
		if (job->runner == runner) {
			atomic_compare_exchange_strong(&job->status, &(int){ -1 }, SIGKILL);
			job->runner = 0;
		}
}

/* A server's latest lines matter most, so a full log forgets its oldest. */
void job_log(const struct jobs *jobs, int log, const GString *piece)
{
	off_t excess = lseek(log, 0, SEEK_CUR) - (off_t)jobs->file_limit;

	if (excess <= 0 ||
	    fallocate(log, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, excess) == 0)
		write_all(log, piece->str, piece->len);
}

void job_wait(const struct job *job, double seconds)
{
	int64_t deadline =
		g_get_monotonic_time() + CLAMP(seconds, 0, LONGEST_TIMEOUT) * G_USEC_PER_SEC;

	while (job->runner && g_get_monotonic_time() < deadline)
		g_usleep(WAIT_INTERVAL_US);
}

static void append_new_output(struct jobs *jobs, struct job *job, GString *out)
{
	g_autofree char *path = file_path(jobs, "job", job->id);
	auto_fd int log = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	g_autoptr(Capture) capture = capture_new(NULL, path);
	g_autoptr(GString) piece = g_string_new(NULL);
	off_t end = lseek(log, 0, SEEK_END);

	if (end < 0) {
		g_string_append_printf(out, "Its log, %s, has been removed.", path);
		return;
	}

	off_t shown = atomic_exchange(&job->shown, end);
	off_t at = lseek(log, MAX(shown, end - (off_t)jobs->file_limit), SEEK_SET);

	if (at > shown)
		g_string_append_printf(out, "[%jd older bytes were dropped]\n",
		                       (intmax_t)(at - shown));
	while (at < end &&
	       read_some(log, g_string_truncate(piece, 0), MIN(READ_SIZE, end - at)) > 0) {
		at += piece->len;
		capture_add(capture, piece);
	}
	capture_present(capture, out);
	if (capture->total == 0)
		g_string_append(out, "(no new output)");
}

void job_report(struct jobs *jobs, struct job *job, GString *out)
{
	g_autofree char *how = job->runner ? NULL : describe_status(job->status);

	g_string_append_printf(out, "Job %" PRId64 " %s%s.\n", job->id,
	                       how ? "has ended: " : "is running", how ?: "");
	append_new_output(jobs, job, out);
}
