/* What the parts of the benchmark share. Any surprise ends it: a figure for failed work is a lie.
 */
#pragma once

#include <stdio.h>

#include "common/json.h"
#include "common/scope.h"
#include "common/text.h"

#define expect(condition, ...) \
	do { \
		if (!(condition)) \
			g_error(__VA_ARGS__); \
	} while (0)
/* The benchmark is short-lived, and frees no string. */
#define format(...) ((const char *)g_strdup_printf(__VA_ARGS__))
#define PROGRAM(name) BUILD_DIR "/bin/" name

extern const char *scratch;    /* emptied before each run */
extern const char *peers;      /* their node_modules, and others' projects */
extern const char *linux_tree; /* a workspace of its own */

/* process.c */
typedef struct {
	pid_t pid;
	int socket;
	FILE *replies;
} Server;

/* A new, empty folder. */
const char *new_folder(void);
const char *put(const char *folder, const char *name, const char *text);
/* Runs it to its end, expects status 0, and returns what it printed, until the next run. */
const char *run(const char *folder, const char *const *argv);
Server *server_start(const char *folder, const char *const *argv);
void server_stop(Server *server);
/* Takes `params`, and returns the result. */
json_t *server_ask(Server *server, const char *method, json_t *params);
Server *mcp_greet(Server *server);
/* With the default settings, unless `setting` is not null. */
Server *toolworker_start(const char *workspace, const char *setting);
/* Takes the arguments, and expects a success whose text has `part`. */
void call(Server *server, const char *tool, json_t *arguments, const char *part);
/* The same, and returns the text. */
char *call_for_text(Server *server, const char *tool, json_t *arguments);
#define bash(server, command, part) \
	call(server, "bash", json_pack("{s:s}", "command", command), part)
/* Of a number in /proc/PID/FILE, over the process and all below it. */
int64_t tree_total(pid_t pid, const char *file, const char *key);

/* measure.c */
struct contender {
	const char *name;
	void (*work)(void *data);
	void *data;
	void (*tidy)(void *data); /* after each round, untimed; may be null */
};

/* Runs them in turn, in a shuffled order each round. Ratios are to the first. */
#define compare(title, rounds, ...) \
	compare_all(title, rounds, (const struct contender[]){ __VA_ARGS__, { 0 } })
void compare_all(const char *title, int rounds, const struct contender *contenders);
/* Sorts the samples, which are in milliseconds. Returns their median. */
double print_row(const char *title, const char *name, GArray *samples, double baseline);
void print_fact(const char *title, const char *format, ...) G_GNUC_PRINTF(2, 3);
double now_ms(void);

/* The suites. */
void bench_commands(void), bench_exec(void), bench_tree(void), bench_undo(void), bench_build(void),
	bench_caches(void), bench_files(void), bench_search(void), bench_loop(void),
	bench_connections(void), bench_growth(void), bench_network(void);
