/* Judging a call: each program that its command would start is held against each rule. */
#include "common/text.h"
#include "policy/rules.h"

enum {
	LONGEST_DETAIL = 200,
};

struct hearing {
	const Policy *policy;
	const struct place *place;
	const struct section *only; /* unless null, no other rule is heard */
	struct ruling ruling;
};

void ruling_clear(struct ruling *ruling)
{
	g_clear_pointer(&ruling->detail, g_free);
}

/* The command as it would run, which can be news to its author: rm -rf "$OUT"/ is rm -rf /. */
static char *describe(const struct invocation *invocation, const struct place *place)
{
	g_autofree char *words = g_strjoinv(" ", (char **)invocation->words);
	size_t length = strlen(words), shown = text_cut(words, length, LONGEST_DETAIL);
	g_autoptr(GString) text = g_string_new_len(words, shown);

	if (shown < length)
		g_string_append(text, UNKNOWN);
	if (*invocation->cwd == '/' && !text_equal(invocation->cwd, place->cwd))
		g_string_append_printf(text, " (in %.200s)", invocation->cwd);
	if (invocation->unset)
		g_string_append_printf(text, " ($%.40s is not set)", invocation->unset);
	g_string_replace(text, UNKNOWN, "...", 0);
	return text_printable(text->str);
}

/* The first of the most severe rules that match, after the last exception that does. */
static const struct section *rule_for(const struct hearing *hearing,
                                      const struct invocation *invocation)
{
	const GArray *matchers = hearing->policy->matchers;
	const struct section *found = NULL;

	for (size_t i = 0; i < matchers->len; i++) {
		const struct matcher *matcher = &g_array_index(matchers, struct matcher, i);
		const struct section *rule = matcher->rule;

		if ((hearing->only && rule != hearing->only) ||
		    !pattern_matches(matcher->pattern, invocation, hearing->place))
			continue;
		if (!found || section_verdict(rule) > section_verdict(found) ||
		    (rule->born_allowing && section_verdict(rule) == VERDICT_ALLOW))
			found = rule;
	}
	return found;
}

static bool outweighs(const struct section *rule, const struct ruling *ruling)
{
	return rule && (!ruling->rule || section_verdict(rule) > ruling->verdict);
}

static void hear(const struct invocation *invocation, void *data)
{
	struct hearing *hearing = data;
	const struct section *rule = rule_for(hearing, invocation);

	if (!outweighs(rule, &hearing->ruling))
		return;
	ruling_clear(&hearing->ruling);
	hearing->ruling = (struct ruling){ section_verdict(rule), rule->name,
		                           describe(invocation, hearing->place) };
}

static void hear_command(struct hearing *hearing, const char *command)
{
	const struct place *place = hearing->place;
	const struct shell_visit visit = { place->workspace, place->cwd, place->home, hear,
		                           hearing };
	g_autoptr(GError) error = NULL;

	if (shell_visit(command, &visit, &error))
		return;

	g_autoptr(GArray) options = g_array_new(false, false, sizeof(struct flag));
	g_autoptr(GPtrArray) operands = g_ptr_array_new();

	hear(&(struct invocation){ "", WORDS(error->message), options, operands, place->cwd,
	                           .traits = TRAIT_UNREADABLE },
	     hearing);
}

struct ruling policy_judge(const Policy *policy, const char *tool, const char *command,
                           const struct place *place)
{
	const struct section *whole = sections_find(&policy->sections, SECTION_TOOL, tool);
	struct hearing hearing = { policy, place };

	if (command)
		hear_command(&hearing, command);
	if (whole && section_enabled(whole) && outweighs(whole, &hearing.ruling)) {
		g_autofree char *name = g_strconcat(TOOL_PREFIX, tool, NULL);

		ruling_clear(&hearing.ruling);
		return (struct ruling){ section_verdict(whole), g_intern_string(name) };
	}
	return hearing.ruling;
}

/* Each rule is tried alone, so that a user's other rules cannot spoil its examples. */
static bool catches(const Policy *policy, const struct section *rule, const char *command)
{
	static const struct place place = { "/home/user/project", "/home/user/project",
		                            "/home/user" };
	struct hearing hearing = { policy, &place, rule };

	hear_command(&hearing, command);
	ruling_clear(&hearing.ruling);
	return hearing.ruling.rule != NULL;
}

bool policy_check_examples(const Policy *policy, GError **error)
{
	for (size_t i = 0; i < policy->sections.all->len; i++) {
		const struct section *rule = policy->sections.all->pdata[i];

		if (!section_enabled(rule))
			continue;
		for_each_value (example, rule, FIELD_CATCHES)
			if (!catches(policy, rule, example->text))
				return failure_at(error, example, "rule %s does not catch: %s",
				                  rule->name, example->text);
		for_each_value (example, rule, FIELD_SPARES)
			if (catches(policy, rule, example->text))
				return failure_at(error, example, "rule %s does not spare: %s",
				                  rule->name, example->text);
	}
	return true;
}
