/* The way from a tool's name and arguments to its handler, and back to a result. */
#pragma once

#include "toolworker/shared/catalogue.h"
#include "toolworker/shared/outcome.h"

/* The arguments as the handler will get them. The error is a whole result. */
json_t *dispatcher_check(const Catalogue *catalogue, const char *name, json_t *arguments,
                         GError **error);

/* Checks the arguments and runs the handler, in this process. Returns {outcome, text} and perhaps
 * an image or a diff; the text is valid UTF-8, and never blank. */
json_t *dispatcher_dispatch(const Catalogue *catalogue, const char *name, json_t *arguments,
                            struct workspace *workspace, struct call_extras *extras);
