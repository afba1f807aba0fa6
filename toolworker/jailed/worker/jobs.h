/* Background jobs and files of saved output. The table is in memory that the worker shares with its
 * runners, and that no command inherits. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>
#include <sys/types.h>

#include "common/error.h"
#include "common/json.h"

enum {
	MOST_JOBS = 64,       /* running at once; more are refused */
	LONGEST_INPUT = 4000, /* a terminal drops what goes past 4,095 in a line */
};

struct job {
	atomic_int runner; /* 0 once the job's last process has gone */
	int64_t id;
	char title[200];     /* the start of its command */
	atomic_int status;   /* of its shell, as waitpid() gives it; -1 until then */
	_Atomic off_t shown; /* how much of its log job_output has returned */

	/* The rest is typing.c's. */
	bool has_terminal;
	pid_t leader;
	atomic_int input_length; /* that its runner has yet to take */
	char input[LONGEST_INPUT];
	char line[LONGEST_INPUT + 1]; /* typed since the last Enter */
	_Atomic int64_t lines, printed_at;
	atomic_bool mid_line;
};

struct jobs *jobs_new(const char *tmp, int64_t scratch_size);
const char *jobs_folder(const struct jobs *jobs);
/* The most output that one file holds. */
uint64_t jobs_file_limit(const struct jobs *jobs);
/* Starts a file for a command's output and drops an old one. `fd` is -1 if it cannot. */
char *jobs_open_output(struct jobs *jobs, int *fd);

/* Registers the calling runner's job, and opens its log. */
struct job *jobs_add(struct jobs *jobs, int *log, GError **error);
struct job *jobs_find(struct jobs *jobs, int64_t id, GError **error);
/* An array of {id, title}. */
json_t *jobs_running(const struct jobs *jobs);
void jobs_runner_died(struct jobs *jobs, pid_t runner);

void job_log(const struct jobs *jobs, int log, const GString *piece);
/* Waits up to `seconds` for the job to end. */
void job_wait(const struct job *job, double seconds);
/* Appends its state, and what it has printed since the last report. */
void job_report(struct jobs *jobs, struct job *job, GString *out);
