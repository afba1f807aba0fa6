/* What the worker learns from git for itself. */
#pragma once

#include "policy/policy.h"
#include "toolworker/shared/jail.h"

/* git's output; null if it fails, is slow, or writes more than `most` bytes. */
GString *git_ask(const Plan *plan, const char *folder, const char *const *arguments, size_t most);

/* How long HEAD's log is, to be given to git_note_commits() after a command. */
off_t git_log_size(const Plan *plan);
/* Says how the commits made since then differ from those that the user would have made. */
void git_note_commits(const struct jail *jail, const Policy *policy, off_t log_size,
                      const char *command, GPtrArray *notes);
