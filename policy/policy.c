/* Loading a policy, and what it says about its own rules. */
#include "common/text.h"
#include "common/tool_names.h"
#include "policy/paths.h"
#include "policy/rules.h"

static const char default_policy[] = {
#include "default.policy.inc"
};

static void matcher_clear(void *matcher)
{
	pattern_free(((struct matcher *)matcher)->pattern);
}

void policy_free(Policy *policy)
{
	if (!policy)
		return;
	g_array_unref(policy->matchers);
	sections_clear(&policy->sections);
	g_free(policy);
}

static bool read_file(Policy *policy, const char *path, GError **error)
{
	g_autofree char *text = NULL;
	size_t length;

	return g_file_get_contents(path, &text, &length, error) &&
	       sections_read(&policy->sections, path, text, length, error);
}

static bool compile_section(Policy *policy, const struct section *section, GError **error)
{
	if (section->kind == SECTION_PATHS)
		return paths_check(section, error);
	if (section->kind == SECTION_GUARD)
		return guard_check(section, error);
	if (!section_enabled(section))
		return true;
	for_each_value (line, section, FIELD_MATCH) {
		struct matcher matcher = { section,
			                   pattern_compile(line, &policy->sections, error) };

		if (!matcher.pattern)
			return false;
		g_array_append_val(policy->matchers, matcher);
	}
	return true;
}

static bool load(Policy *policy, const char *const *files, GError **error)
{
	struct sections *sections = &policy->sections;

	if (!sections_read(sections, "default.policy", default_policy, sizeof default_policy,
	                   error))
		return false;
	for (; files && *files; files++)
		if (!read_file(policy, *files, error))
			return false;
	if (!sections_check(sections, error))
		return false;
	for (size_t i = 0; i < sections->all->len; i++)
		if (!compile_section(policy, sections->all->pdata[i], error))
			return false;
	return true;
}

Policy *policy_load(const char *const *files, GError **error)
{
	g_autoptr(Policy) policy = g_new(Policy, 1);

	*policy = (Policy){ sections_new(), g_array_new(false, false, sizeof(struct matcher)) };
	g_array_set_clear_func(policy->matchers, matcher_clear);
	return load(policy, files, error) ? g_steal_pointer(&policy) : NULL;
}

static bool check_tool(const struct section *section, const char *server,
                       const char *const *servers, const char *const *tools, GError **error)
{
	g_autofree char *owner = mcp_server_of(section->name);
	bool is_all = owner && text_equal(section->name + strlen(owner), MCP_SEPARATOR "*");

	if (!is_all && strchr(section->name, '*'))
		return failure_at(error, &section->heading,
		                  "a * stands only for all tools of an MCP server, as in "
		                  "[tool files" MCP_SEPARATOR "*]");
	/* Any other name may be that of a server which only some editor has. */
	if (owner && server && !g_strv_contains(servers, owner) &&
	    text_distance(owner, server) <= strlen(server) / 4)
		return failure_at(error, &section->heading,
		                  "there is no MCP server '%s'; did you mean '%s'?", owner, server);
	if (!is_all && text_equal(owner, server) && !g_strv_contains(tools, section->name))
		return failure_at(error, &section->heading,
		                  "there is no tool '%s'; did you mean '%s'?", section->name,
		                  text_nearest(section->name, tools));
	return true;
}

bool policy_check_servers_tools(const Policy *policy, const char *server,
                                const char *const *servers, const char *const *tools,
                                GError **error)
{
	for (size_t i = 0; i < policy->sections.all->len; i++) {
		const struct section *section = policy->sections.all->pdata[i];

		if (section->kind == SECTION_TOOL &&
		    !check_tool(section, server, servers, tools, error))
			return false;
	}
	return true;
}

bool policy_check_tools(const Policy *policy, const char *const *tools, GError **error)
{
	return policy_check_servers_tools(policy, NULL, NULL, tools, error);
}

static const struct section *find_rule(const Policy *policy, const char *rule)
{
	if (rule && g_str_has_prefix(rule, TOOL_PREFIX))
		return sections_find(&policy->sections, SECTION_TOOL, rule + strlen(TOOL_PREFIX));
	return sections_find(&policy->sections, SECTION_RULE, rule);
}

const char *policy_reason(const Policy *policy, const char *rule)
{
	const struct section *section = find_rule(policy, rule);

	if (!section)
		return NULL;
	return section_reason(section) ?: "The user's policy restricts every use of this tool.";
}

char *policy_how_to_allow(const Policy *policy, const char *rule)
{
	const struct section *section = find_rule(policy, rule);
	bool tool = section && section->kind == SECTION_TOOL;

	return g_strdup_printf("[%s %s]\nverdict = allow", tool ? "tool" : "rule",
	                       tool ? section->name : rule);
}

bool policy_is_rebuildable(const Policy *policy, const char *name)
{
	for (size_t i = 0; i < policy->sections.all->len; i++)
		for_each_value (pattern, (const struct section *)policy->sections.all->pdata[i],
		                FIELD_NAMES)
			if (wildcard_matches(pattern->text, name, 0))
				return true;
	return false;
}

const char **policy_rebuildable_markers(const Policy *policy)
{
	GPtrArray *markers = g_ptr_array_new_null_terminated(1, NULL, true);

	for (size_t i = 0; i < policy->sections.all->len; i++)
		for_each_value (marker, (const struct section *)policy->sections.all->pdata[i],
		                FIELD_MARKERS)
			g_ptr_array_add(markers, (char *)marker->text);
	return (const char **)g_ptr_array_free(markers, false);
}
