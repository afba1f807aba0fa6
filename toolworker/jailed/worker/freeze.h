/* While only background jobs run, the folders that hold editors' and agents' settings are read-only
 * to the jail. What changes there meanwhile is then surely the user's, and the guards leave it. */
#pragma once

#include "common/rpc.h"
#include "policy/policy.h"
#include "toolworker/shared/jail.h"

/* Before a call that may write. `is_alone` if no other call and no job is running. */
void freeze_lift(const struct jail *jail, const Policy *policy, Rpc *monitor, const char *command,
                 const json_t *arguments, bool is_alone);
/* After the last such call, if it leaves jobs. Both tell the monitor what is frozen. */
void freeze_apply(const struct jail *jail, Rpc *monitor);

/* A hint, if this line of an error names such a folder; or null. */
char *freeze_explain(const struct jail *jail, const char *line);
