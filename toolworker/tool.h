/* Writing a tool, and a toolworker that serves it. This header is all that we promise. */
#pragma once

#include <glib.h>
#include <jansson.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* One call, as its handler sees it. Handlers run inside the jail. */
struct call {
	GString *output;   /* the result's text; after a failure, it follows the error */
	json_t *arguments; /* checked against the schema, with defaults filled in */
	struct workspace *workspace;
	struct call_extras *extras; /* for the built-in tools */
};

/* Opens a file that exists, with open()'s flags. Refuses a path that leads out of the workspace. */
bool workspace_open(const struct workspace *workspace, const char *path, int flags, int *fd,
                    GError **error);

/* Sets the cause, written for the model, and returns false. */
bool tool_failure(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* The types of an argument. A string never holds NUL, bytes may, and a count is 0 or more. */
typedef const char *arg_string;
typedef struct {
	const char *data;
	size_t length;
} arg_bytes;
typedef int64_t arg_count;
typedef double arg_number;
typedef bool arg_flag;

enum param_type {
	PARAM_string,
	PARAM_bytes,
	PARAM_count,
	PARAM_number,
	PARAM_flag
};

struct param {
	const char *name;
	const char *description;
	enum param_type type;
	size_t offset; /* in the handler's struct args */
	bool required;
	const char *fallback; /* as JSON */
	const char *choices;  /* as the items of a JSON array */
};

#define REQUIRED .required = true
#define OPTIONAL .required = false /* null, 0 or false when left out; "" is null too */
#define DEFAULT(value) .fallback = #value
#define ONE_OF(...) .required = true, .choices = #__VA_ARGS__

struct tool {
	const char *name;
	const char *description;
	/* Either `params`, which TOOL() writes and the schema is derived from... */
	const struct param *params;
	size_t args_size;
	/* ...or a JSON Schema given by hand, and then `run` reads call->arguments. */
	const char *schema;
	bool (*run)(struct call *call, const void *args, GError **error);

	bool read_only;      /* changes nothing in the workspace, so clients may run it unasked */
	const char *kind;    /* for clients: read, edit, search, execute, think or other */
	const char *subject; /* the argument that best names a call; by default, the first */

	/* A tool runs in a child process, under a timeout. The built-in tools that keep state, or
	 * that start commands, say otherwise here. */
	enum {
		RUNS_IN_CHILD,
		RUNS_IN_WORKER,
		RUNS_COMMANDS
	} runs;
	const char *shell_argument; /* the argument that the policy judges as a shell command */
	const char *time_argument;  /* the argument that says how many seconds a call may take */
	const void *data;
};

#define TOOL_FIELD(type, name, preset, description) arg_##type name;
#define TOOL_PARAM(type, name, preset, description) \
	{ #name, description, PARAM_##type, offsetof(struct args, name), preset },
#define NO_ARGS(ARG)

/* Declares `struct args` and NAME_tool. The file goes on to define run(). After the description
 * may come other members of struct tool, such as `.read_only = true`. */
#define TOOL(tool_name, ARGS, ...) \
	struct args { \
		ARGS(TOOL_FIELD) \
	}; \
	static bool run(struct call *call, const struct args *args, GError **error); \
	static bool run_untyped(struct call *call, const void *args, GError **error) \
	{ \
		return run(call, args, error); \
	} \
	const struct tool tool_name##_tool = { \
		.name = #tool_name, \
		.params = (const struct param[]){ ARGS(TOOL_PARAM){ 0 } }, \
		.args_size = sizeof(struct args), \
		.run = run_untyped, \
		.description = __VA_ARGS__, \
	}

/* A whole toolworker: registers the default tools, then `tools`, which ends with null or is null.
 */
int toolworker_main(int argc, char **argv, const struct tool *const *tools);
