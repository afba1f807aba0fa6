/* Which calls may run. This is a seat belt against accidents: containment is the jail's job. */
#pragma once

#include "common/error.h"

/* In order of severity. */
enum verdict {
	VERDICT_ALLOW,
	VERDICT_ASK,
	VERDICT_DENY,
};

typedef struct Policy Policy;

/* Where a command would run. All are absolute. */
struct place {
	const char *workspace;
	const char *cwd;
	const char *home;
	const char *const
		*untracked; /* what undo cannot restore, relative to the workspace; or null */
	char **environment; /* that the command starts with; or null */
};

struct ruling {
	enum verdict verdict;
	const char *rule; /* the policy's own string; null if no rule matched */
	char *detail;     /* what matched, or why the command cannot be read; may be null */
};

/* The built-in rules, then each of `files` over them. */
Policy *policy_load(const char *const *files, GError **error);
void policy_free(Policy *policy);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Policy, policy_free)

/* Fails, naming the rule, if any rule's examples do not get the verdicts that they claim. */
bool policy_check_examples(const Policy *policy, GError **error);
/* Fails if a [tool] section names none of `tools`: a slip there would restrict nothing. */
bool policy_check_tools(const Policy *policy, const char *const *tools, GError **error);
/* The same for the sections SERVER__NAME, which must wait until that one of `servers` has listed
 * its tools. */
bool policy_check_servers_tools(const Policy *policy, const char *server,
                                const char *const *servers, const char *const *tools,
                                GError **error);

/* The most severe ruling on a call to `tool`. `command` is its shell command, or null if it has
 * none. Touches no file and runs nothing. */
struct ruling policy_judge(const Policy *policy, const char *tool, const char *command,
                           const struct place *place);
/* The ruling on every call to `tool`, whatever its arguments. It has no detail to free. */
struct ruling policy_judge_tool(const Policy *policy, const char *tool);
void ruling_clear(struct ruling *ruling);

#define auto_ruling __attribute__((cleanup(ruling_clear)))

/* Whether an ignored folder of this name can be rebuilt, and so needs no undo. */
bool policy_is_rebuildable(const Policy *policy, const char *name);
/* The names of the files that say so of the folder that holds them. Free only the array. */
const char **policy_rebuildable_markers(const Policy *policy);

/* The reason that a rule gives, written for the model; null if there is no such rule. */
const char *policy_reason(const Policy *policy, const char *rule);
/* The lines to put in a policy file so that the rule allows what it now stops. */
char *policy_how_to_allow(const Policy *policy, const char *rule);
const char *verdict_name(enum verdict verdict);
