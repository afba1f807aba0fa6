/* Holding a tool to its word that it only reads. */
#pragma once

#include "toolworker/jailed/worker/dispatcher.h"

/* Like dispatcher_dispatch(), but first puts this thread, and all that it starts, under Landlock
 * for good: it can then write only to the jail's scratch folders. */
json_t *read_only_dispatch(const Catalogue *catalogue, const char *name, json_t *arguments,
                           struct workspace *workspace, struct call_extras *extras);
/* The same in a thread of its own, which it waits for, so that the caller stays as it was. */
json_t *read_only_dispatch_apart(const Catalogue *catalogue, const char *name, json_t *arguments,
                                 struct workspace *workspace, struct call_extras *extras);
