/* All that code outside the jail knows of the code inside. It takes these addresses, and calls none
 * of them until the jail stands. */
#pragma once

#include "toolworker/shared/jail.h"
#include "toolworker/shared/settings.h"

/* Serves the monitor until it hangs up. */
void worker_main(struct jail *jail, const Settings *settings);

/* Ends with null. */
extern const struct tool *const builtin_tools[];
/* The handler of a tool whose `data` is a script's path. */
bool script_run(struct call *call, const void *args, GError **error);
