#include "policy/guards.h"

#include <fnmatch.h>

#include "common/text.h"
#include "policy/git_config.h"
#include "policy/rules.h"

static const enum field path_fields[] = { FIELD_PATHS, FIELD_GIT_CONFIGS, FIELD_GIT_POINTERS };

/* Case is ignored because some file systems ignore it, and so does git in its keys. The tests of
 * the first and last letters spare most calls of fnmatch(), which would take seconds on a large
 * tree. */
static bool fits_at_any_depth(const char *pattern, const char *path)
{
	unsigned char wanted = *pattern ? strchr(pattern, '\0')[-1] : '*';
	unsigned char last = *path ? strchr(path, '\0')[-1] : wanted;

	if (g_ascii_isalnum(wanted) && last < 0x80 && (wanted | ' ') != (last | ' '))
		return false;

	bool begins_wild = strchr("*?[\\", *pattern);

	for (; path; path = strchr(path, '/') ? strchr(path, '/') + 1 : NULL)
		if ((begins_wild || (*pattern | ' ') == (*path | ' ')) &&
		    fnmatch(pattern, path, FNM_CASEFOLD) == 0)
			return true;
	return false;
}

static bool lists_path(const struct section *guard, enum field field, const char *path)
{
	for_each_value (pattern, guard, field)
		if (fits_at_any_depth(pattern->text, path))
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

bool guard_watches(const Policy *policy, const char *path)
{
	for (size_t i = 0; i < G_N_ELEMENTS(path_fields); i++)
		if (next_guard(policy, &(size_t){ 0 }, path_fields[i], path))
			return true;
	return false;
}

static bool leads_through(const char *pattern, const char *folder)
{
	for (const char *slash = pattern; (slash = strchr(slash, '/')); slash++) {
		g_autofree char *start = g_strndup(pattern, slash - pattern);

		if (fits_at_any_depth(start, folder))
			return true;
	}
	return g_str_has_suffix(pattern, "/*") && fits_at_any_depth(pattern, folder);
}

bool guard_looks_into(const Policy *policy, const char *folder)
{
	for (size_t i = 0; i < policy->sections.all->len; i++) {
		const struct section *guard = policy->sections.all->pdata[i];

		for (size_t j = 0; guard->kind == SECTION_GUARD && j < G_N_ELEMENTS(path_fields);
		     j++)
			for_each_value (pattern, guard, path_fields[j])
				if (leads_through(pattern->text, folder))
					return true;
	}
	return false;
}

/* git takes any unambiguous start of a long option. */
static bool may_run_or_write(const char *command, const char *word)
{
	size_t length = strcspn(word, "=");

	for (const char *const *option =
	             WORDS("--exec", "--upload-pack", "--receive-pack", "--output");
	     *option; option++)
		if (length > strlen("--") && strncmp(word, *option, length) == 0)
			return true;
	return text_equal(command, "rebase") && word[0] == '-' && word[1] != '-' &&
	       strchr(word, 'x');
}

/* Without its quotes, the text has every word that git would find in it, and perhaps more. */
static bool is_harmless_alias(const struct section *guard, const char *key, const char *value)
{
	g_autoptr(GString) bare = g_string_new(NULL);
	bool is_listed = false;

	for (const char *c = value; *c; c++)
		if (!strchr("'\"\\", *c))
			g_string_append_c(bare, *c);

	g_auto(GStrv) words = g_strsplit_set(bare->str, " \t\r\n", -1);

	for_each_value (command, guard, FIELD_ALIASES)
		is_listed |= text_equal(command->text, words[0]) &&
		             g_str_has_prefix(value, words[0]) &&
		             strchr(" \t", value[strlen(words[0])]);
	for (char **word = words; *word; word++)
		if (may_run_or_write(words[0], *word))
			return false;
	return is_listed && g_str_has_prefix(key, "alias.");
}

static bool guards_a_value(const struct section *guard, const char *key, const GPtrArray *values)
{
	for (size_t i = 0; i < values->len; i++)
		if (lists_setting(guard, FIELD_SETTINGS, key, values->pdata[i]) &&
		    !lists_setting(guard, FIELD_HARMLESS, key, values->pdata[i]) &&
		    !is_harmless_alias(guard, key, values->pdata[i]))
			return true;
	return false;
}

/* All of a key's values are compared, in order: to drop the last is to bring back the one before.
 */
static bool has_same_values(GTree *settings, GTreeNode *node)
{
	const GPtrArray *ours = g_tree_node_value(node);
	const GPtrArray *theirs = settings ? g_tree_lookup(settings, g_tree_node_key(node)) : NULL;

	return theirs &&
	       g_strv_equal((const char *const *)theirs->pdata, (const char *const *)ours->pdata);
}

/* The next setting, from this one on, that the guard forbids. */
static GTreeNode *next_forbidden(const struct section *guard, GTree *before, GTreeNode *node)
{
	while (node && (has_same_values(before, node) ||
	                !guards_a_value(guard, g_tree_node_key(node), g_tree_node_value(node))))
		node = g_tree_node_next(node);
	return node;
}

static const struct section *guard_of_config(const Policy *policy, const char *path,
                                             const GString *before, const GString *after,
                                             char **setting)
{
	const struct section *guard;

	for (size_t index = 0; (guard = next_guard(policy, &index, FIELD_GIT_CONFIGS, path));) {
		g_autoptr(GTree) old = before ? git_config_parse(before->str, before->len) : NULL;
		g_autoptr(GTree) new = after ? git_config_parse(after->str, after->len) : NULL;
		GTreeNode *forbidden =
			new ? next_forbidden(guard, old, g_tree_node_first(new)) : NULL;

		/* What we cannot read, some version of git might. */
		if ((forbidden || !new) && !(before && after && g_string_equal(before, after))) {
			*setting = text_printable(new ? g_tree_node_key(forbidden)
			                              : "text that cannot be read");
			break;
		}
	}
	return guard;
}

static bool says_the_same(GTree *settings, const GString *text)
{
	g_autoptr(GTree) others = git_config_parse(text->str, text->len);
	bool same = settings && others && g_tree_nnodes(others) == g_tree_nnodes(settings);

	for (GTreeNode *node = same ? g_tree_node_first(others) : NULL; node;
	     node = g_tree_node_next(node))
		same &= has_same_values(settings, node);
	return same;
}

GString *guard_repair_config(const Policy *policy, const char *path, const GString *before,
                             const GString *after)
{
	g_autoptr(GTree) old = git_config_parse(before->str, before->len);
	g_autoptr(GTree) new = git_config_parse(after->str, after->len);
	g_autoptr(GHashTable) keys = g_hash_table_new(g_str_hash, g_str_equal);
	g_autofree char *detail = NULL;
	const struct section *guard;

	for (size_t index = 0;
	     new && (guard = next_guard(policy, &index, FIELD_GIT_CONFIGS, path));)
		for (GTreeNode *node = g_tree_node_first(new);
		     (node = next_forbidden(guard, old, node)); node = g_tree_node_next(node))
			g_hash_table_add(keys, g_tree_node_key(node));

	g_autoptr(GString) repaired =
		g_hash_table_size(keys) > 0 ? git_config_revert(before, after, keys) : NULL;

	if (!repaired || says_the_same(old, repaired) ||
	    guard_of_change(policy, path, before, repaired, &detail).rule)
		return NULL;
	return g_steal_pointer(&repaired);
}

static bool points_harmlessly(const struct section *guard, const char *path, const GString *text)
{
	g_autofree char *line =
		g_strdup(text->str + (g_str_has_prefix(text->str, "gitdir: ") ? 8 : 0));
	g_autofree char *file = g_strconcat("/", path, NULL);
	g_autofree char *folder = g_path_get_dirname(file);
	g_autofree char *target = g_canonicalize_filename(g_strchomp(line), folder);

	for_each_value (pattern, guard, FIELD_HARMLESS)
		if (!strchr(line, '\n') && fnmatch(pattern->text, target, 0) == 0)
			return true;
	return false;
}

static const struct section *guard_of_pointer(const Policy *policy, const char *path,
                                              const GString *text)
{
	const struct section *guard;

	for (size_t index = 0; (guard = next_guard(policy, &index, FIELD_GIT_POINTERS, path));)
		if (!text || (text->len > 0 && !points_harmlessly(guard, path, text)))
			break;
	return guard;
}

struct guard guard_of_change(const Policy *policy, const char *path, const GString *before,
                             const GString *after, char **detail)
{
	return guard_from(next_guard(policy, &(size_t){ 0 }, FIELD_PATHS, path)
	                          ?: guard_of_config(policy, path, before, after, detail)
	                          ?: guard_of_pointer(policy, path, after));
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
