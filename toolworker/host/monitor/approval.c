#include "toolworker/host/monitor/approval.h"

#include "common/text.h"
#include "toolworker/shared/outcome.h"

#define BLOCKED "Error: Dangerous command blocked: %s: %s"

/* Every argument, whole, since the approval covers them all. */
char *approval_question(const Policy *policy, const char *rule, const char *tool, json_t *arguments)
{
	GString *text = g_string_new(NULL);
	const char *key;
	json_t *value;

	g_string_printf(text, "Allow this %s call? Rule %s: %s\n", tool, rule,
	                policy_reason(policy, rule));
	json_object_foreach (arguments, key, value) {
		g_autoptr(GString) plain = g_string_new(json_as_text(value));

		if (!json_as_text(value))
			json_append(plain, value);

		g_autofree char *name = text_printable(key),
				*shown = text_printable_lines(plain->str);

		g_string_replace(g_string_assign(plain, shown), "\n", "\n    ", 0);
		g_string_append_printf(text, "\n%s: %s", name, plain->str);
	}
	return g_string_free(text, false);
}

json_t *approval_declined(const Policy *policy, const char *rule)
{
	return result_new(OUTCOME_DENIED, BLOCKED "\nThe user declined it, and nothing was run.",
	                  rule, policy_reason(policy, rule));
}

json_t *approval_refused(const Policy *policy, const char *rule, const char *matched,
                         const char *why)
{
	g_autofree char *lines = policy_how_to_allow(policy, rule);

	return result_new(
		OUTCOME_DENIED,
		BLOCKED
		"%s%.500s\nNothing was run.%s The user can permit it with these lines in policy.conf:\n%s",
		rule, policy_reason(policy, rule), matched ? "\nMatched: " : "", matched ?: "", why,
		lines);
}
