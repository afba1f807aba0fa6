/* A temporary world for one test: a workspace, a home, a state folder, and programs run in it. */
#pragma once

#include "tests/support/test.h"

typedef struct {
	char *root; /* holds the three below */
	char *workspace;
	char *home;
	char *state;        /* where programs keep their state by default */
	char **environment; /* for programs started here; nothing of the user's but PATH */
} Scratch;

/* A test whose `*state` is a fresh Scratch. */
#define scratch_test(test) cmocka_unit_test_setup_teardown(test, scratch_setup, scratch_teardown)
int scratch_setup(void **state);
int scratch_teardown(void **state);

void scratch_setenv(Scratch *scratch, const char *name, const char *value);

/* Paths are relative to the workspace. Strings that these return last until the teardown. */
const char *scratch_path(Scratch *scratch, const char *path);
/* Makes parent folders too. */
void put_file(Scratch *scratch, const char *path, const char *text);
void put_bytes(Scratch *scratch, const char *path, const char *bytes, size_t length);
/* Null if the file cannot be read. */
const char *file_text(Scratch *scratch, const char *path);
bool file_exists(Scratch *scratch, const char *path);
/* Has `text` freed at the teardown. */
const char *until_teardown(char *text);
#define format(...) until_teardown(g_strdup_printf(__VA_ARGS__))

struct run {
	int status; /* 128 and the signal, if one ended it */
	const char *out, *err;
};

/* Runs a program on the host, in the workspace, with stdin empty. */
struct run run_program(Scratch *scratch, const char *const *argv);
/* Runs a line of bash there, asserts that it succeeds, and returns its output. */
const char *host_shell(Scratch *scratch, const char *command);

/* Starts a program, which the teardown stops if need be. `socket`, unless null, gets the other end
 * of its stdin and stdout. */
pid_t start_program(Scratch *scratch, const char *const *argv, int *socket);
/* Sends the signal, unless it is 0, waits, and returns the status as in struct run. */
int stop_program(pid_t pid, int signal);

/* Whether this machine lets this user build a jail from namespaces. Where it does not, a Scratch
 * sets jail.isolation=landlock. */
bool namespaces_work(void);
void need_namespaces(void);
/* Skips the test unless the program is on PATH. */
void need_program(const char *name);
