/* Judging a call: each program that its command would start is held against each rule. */
#include "common/text.h"
#include "common/tool_names.h"
#include "policy/rules.h"

enum {
	LONGEST_DETAIL = 200,
};

struct judgement {
	const Policy *policy;
	const struct place *place;
	const struct section *only; /* unless null, no other rule counts */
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
static const struct section *rule_for(const struct judgement *judgement,
                                      const struct invocation *invocation)
{
	const GArray *matchers = judgement->policy->matchers;
	const struct section *found = NULL;

	for (size_t i = 0; i < matchers->len; i++) {
		const struct matcher *matcher = &g_array_index(matchers, struct matcher, i);
		const struct section *rule = matcher->rule;

		if ((judgement->only && rule != judgement->only) ||
		    !pattern_matches(matcher->pattern, invocation, judgement->place))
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

static void judge_invocation(const struct invocation *invocation, void *data)
{
	struct judgement *judgement = data;
	const struct section *rule = rule_for(judgement, invocation);

	if (!outweighs(rule, &judgement->ruling))
		return;
	ruling_clear(&judgement->ruling);
	judgement->ruling = (struct ruling){ section_verdict(rule), rule->name,
		                             describe(invocation, judgement->place) };
}

static void judge_command(struct judgement *judgement, const char *command)
{
	const struct place *place = judgement->place;
	const struct shell_visit visit = { place->workspace, place->cwd, place->home,
		                           judge_invocation, judgement,  place->environment };
	g_autoptr(GError) error = NULL;

	if (shell_visit(command, &visit, &error))
		return;

	g_autoptr(GArray) options = g_array_new(false, false, sizeof(struct flag));
	g_autoptr(GPtrArray) operands = g_ptr_array_new();

	judge_invocation(&(struct invocation){ "", WORDS(error->message), options, operands,
	                                       place->cwd, .traits = TRAIT_UNREADABLE },
	                 judgement);
}

struct ruling policy_judge_tool(const Policy *policy, const char *tool)
{
	const struct section *whole = sections_find(&policy->sections, SECTION_TOOL, tool);
	g_autofree char *server = mcp_server_of(tool);
	g_autofree char *any = server ? g_strconcat(server, MCP_SEPARATOR "*", NULL) : NULL;

	if (any && (!whole || !section_enabled(whole)))
		whole = sections_find(&policy->sections, SECTION_TOOL, any);
	if (!whole || !section_enabled(whole))
		return (struct ruling){ VERDICT_ALLOW };

	g_autofree char *name = g_strconcat(TOOL_PREFIX, whole->name, NULL);

	return (struct ruling){ section_verdict(whole), g_intern_string(name) };
}

struct ruling policy_judge(const Policy *policy, const char *tool, const char *command,
                           const struct place *place)
{
	struct ruling whole = policy_judge_tool(policy, tool);
	struct judgement judgement = { policy, place };

	if (command)
		judge_command(&judgement, command);
	if (judgement.ruling.rule && judgement.ruling.verdict >= whole.verdict)
		return judgement.ruling;
	ruling_clear(&judgement.ruling);
	return whole;
}

/* Each rule is tried alone, so that a user's other rules cannot spoil its examples. */
static bool catches(const Policy *policy, const struct section *rule, const char *command)
{
	static const char *const untracked[] = { "data/huge.bin", NULL };
	static const struct place place = { "/home/user/project", "/home/user/project",
		                            "/home/user", untracked };
	struct judgement judgement = { policy, &place, rule };

	judge_command(&judgement, command);
	ruling_clear(&judgement.ruling);
	return judgement.ruling.rule != NULL;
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
