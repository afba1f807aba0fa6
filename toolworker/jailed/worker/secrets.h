/* Finding the project's secrets, at the start and as the user makes them, and having them masked.
 * What appears while a call that may write is running is that call's own, and is no secret from it.
 * Under Landlock alone nothing is hidden. */
#pragma once

#include "common/scope.h"
#include "policy/policy.h"
#include "toolworker/shared/jail.h"
#include "toolworker/tool.h"

typedef struct Secrets Secrets;

/* It masks git's hooks too, and adds each .git folder that it finds to `repositories`. */
Secrets *secrets_hide(const struct jail *jail, const Policy *policy, sd_event *loop,
                      GPtrArray *repositories, GError **error);

/* Fails unless every secret is hidden now. */
bool secrets_ensure(Secrets *secrets, GError **error);
/* These two surround every call. If the first fails, the call must not run. */
bool secrets_begin_call(Secrets *secrets, bool may_write, GError **error);
/* Adds a sentence to `notes` for each stand-in that was read: the first time, and when the call
 * failed. And one for a secret that the call made. */
void secrets_end_call(Secrets *secrets, const struct tool *tool, bool failed, GPtrArray *notes);
/* Whether processes are running between calls. */
void secrets_follow_jobs(Secrets *secrets, bool running);
