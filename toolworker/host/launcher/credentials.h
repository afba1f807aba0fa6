/* The launcher's part in [credential] sections. Each jail begins as a copy of its memory, so it
 * reads no secret: the environment waits in a memory file, and the rest is the injector's. */
#pragma once

#include "toolworker/shared/plan.h"

/* Checks the sections, and takes their variables out of the environment before anything copies it.
 * Keeps their files out of the plan. */
bool credentials_begin(Plan *plan, const Config *config, GError **error);
/* Those of every section, each with its port. */
char **credentials_hosts(const Config *config);
/* For a plan that is otherwise whole: the placeholders, the hosts, and the certificate to trust. */
bool credentials_finish(Plan *plan, const Config *config, GError **error);

/* For a child of the launcher. It becomes the injector once the proxy needs one. */
G_NORETURN void become_injector(const Plan *plan, int proxy);
/* The descriptor that such a child must keep, beside the plan's. */
int credentials_environment(void);
