/* The table of tools: what the model is told about them, and the way from a name to a handler. */
#pragma once

#include "common/error.h"
#include "toolworker/tool.h"

typedef struct Dispatcher Dispatcher;

Dispatcher *dispatcher_new(void);
void dispatcher_free(Dispatcher *dispatcher);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Dispatcher, dispatcher_free)

/* The tool must outlive the dispatcher. Fails on a bad or duplicate name, on a bad schema, and once
 * the definitions have been handed out. */
bool dispatcher_register(Dispatcher *dispatcher, const struct tool *tool, GError **error);
/* `tools` ends with null. Registers all of them or none. */
bool dispatcher_register_many(Dispatcher *dispatcher, const struct tool *const *tools,
                              GError **error);
/* The built-in tools; the task tools among them only if there is a tasks folder. */
bool dispatcher_register_defaults(Dispatcher *dispatcher, const char *tasks_dir, GError **error);

/* MCP's list of tools, borrowed. From now on nothing can be registered. */
json_t *dispatcher_definitions(Dispatcher *dispatcher);

/* Errors from these two are whole results, such as "Error: Unknown tool...". */
const struct tool *dispatcher_find(const Dispatcher *dispatcher, const char *name, GError **error);
json_t *dispatcher_check(const Dispatcher *dispatcher, const char *name, json_t *arguments,
                         GError **error);
/* The text of the argument that best names a call, if it has one. */
const char *dispatcher_subject(const Dispatcher *dispatcher, const char *name, json_t *arguments);

/* Checks the arguments and runs the handler, in this process. Returns {outcome, text} and perhaps
 * an image or a diff; the text is valid UTF-8, and never blank. */
json_t *dispatcher_dispatch(const Dispatcher *dispatcher, const char *name, json_t *arguments,
                            struct workspace *workspace, struct call_extras *extras);

/* A result of that shape, for a call that ends some other way. */
json_t *result_new(const char *outcome, const char *format, ...) G_GNUC_PRINTF(2, 3);
#define TOOL_FAILED "Error: Tool '%s' failed: "
