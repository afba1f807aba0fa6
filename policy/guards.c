#include "policy/guards.h"

#include <fnmatch.h>

#include "common/text.h"
#include "policy/git_config.h"
#include "policy/rules.h"

/* Case is ignored because some file systems ignore it, and so does git in its keys. */
static bool lists_path(const struct section *guard, enum field field, const char *path)
{
	for (; path; path = strchr(path, '/') ? strchr(path, '/') + 1 : NULL)
		for_each_value (pattern, guard, field)
			if (fnmatch(pattern->text, path, FNM_CASEFOLD) == 0)
				return true;
	return false;
}

/* Each pattern is KEY or KEY=VALUE. */
static bool lists_setting(const struct section *guard, enum field field, const char *key,
                          const char *value)
{
	for_each_value (pattern, guard, field) {
		g_auto(GStrv) halves = g_strsplit(pattern->text, "=", 2);

		if (fnmatch(halves[0], key, FNM_CASEFOLD) == 0 &&
		    (!halves[1] || fnmatch(halves[1], value, 0) == 0))
			return true;
	}
	return false;
}

/* The next guard, from `*index` on, that lists the path in that field; null if there is none. */
static const struct section *next_guard(const Policy *policy, size_t *index, enum field field,
                                        const char *path)
{
	while (*index < policy->sections.all->len) {
		const struct section *guard = policy->sections.all->pdata[(*index)++];

		if (guard->kind == SECTION_GUARD && lists_path(guard, field, path) &&
		    section_enabled(guard) && !lists_path(guard, FIELD_EXCEPT, path))
			return guard;
	}
	return NULL;
}

static struct guard guard_from(const struct section *section)
{
	return section ? (struct guard){ section->name, section_reason(section) }
	               : (struct guard){ 0 };
}

struct guard guard_of_path(const Policy *policy, const char *path)
{
	return guard_from(next_guard(policy, &(size_t){ 0 }, FIELD_PATHS, path));
}

bool guard_watches_git_config(const Policy *policy, const char *path)
{
	return next_guard(policy, &(size_t){ 0 }, FIELD_GIT_CONFIGS, path) != NULL;
}

static bool guards_a_value(const struct section *guard, const char *key, const GPtrArray *values)
{
	for (size_t i = 0; i < values->len; i++)
		if (lists_setting(guard, FIELD_SETTINGS, key, values->pdata[i]) &&
		    !lists_setting(guard, FIELD_HARMLESS, key, values->pdata[i]))
			return true;
	return false;
}

/* All of a key's values are compared, in order: to drop the last is to bring back the one before.
 */
static const char *changed_setting(const struct section *guard, GTree *before, GTree *after)
{
	for (GTreeNode *node = g_tree_node_first(after); node; node = g_tree_node_next(node)) {
		const char *key = g_tree_node_key(node);
		const GPtrArray *now = g_tree_node_value(node);
		const GPtrArray *then = before ? g_tree_lookup(before, key) : NULL;
		bool same = then && g_strv_equal((const char *const *)then->pdata,
		                                 (const char *const *)now->pdata);

		if (!same && guards_a_value(guard, key, now))
			return key;
	}
	return NULL;
}

struct guard guard_of_git_config(const Policy *policy, const char *path, const GString *before,
                                 const GString *after, char **setting)
{
	if (g_string_equal(before, after))
		return guard_from(NULL);

	g_autoptr(GTree) old = git_config_parse(before->str, before->len);
	g_autoptr(GTree) new = git_config_parse(after->str, after->len);
	const struct section *guard;

	for (size_t index = 0; (guard = next_guard(policy, &index, FIELD_GIT_CONFIGS, path));) {
		/* What we cannot read, some version of git might. */
		const char *key =
			new ? changed_setting(guard, old, new) : "text that cannot be read";

		if (key) {
			*setting = text_printable(key);
			break;
		}
	}
	return guard_from(guard);
}

bool guard_check(const struct section *guard, GError **error)
{
	for_each_value (path, guard, FIELD_PATHS)
		if (strchr("/~", *path->text) || g_str_has_prefix(path->text, "./") ||
		    g_str_has_suffix(path->text, "/"))
			return failure_at(
				error, path,
				"'%s' can never match; write it like .envrc or .git/hooks/*",
				path->text);
	return true;
}

char *guard_how_to_allow(const char *rule)
{
	return g_strdup_printf("[guard %s]\nenabled = false", rule);
}
