#include "policy/secrets.h"

#include <fnmatch.h>

#include "common/files.h"
#include "common/text.h"

static bool is_env_file(const char *name)
{
	static const char *const examples[] = {
		"example", "sample", "template", "tmpl", "dist", "defaults", "schema", NULL,
	};

	if (!g_str_has_prefix(name, ".env."))
		return text_equal(name, ".env") || text_equal(name, ".env~");

	g_auto(GStrv) words = g_strsplit_set(name, ".-_~", -1);

	for (char **word = words; *word; word++)
		if (g_strv_contains(examples, *word))
			return false;
	return true;
}

/* fnmatch() has no `**`. Letting stars match slashes covers all but the case of no folder. */
static bool matches_from_top(const char *pattern, const char *path, size_t from)
{
	const char *folders = strstr(pattern + from, "/**/");

	if (!folders)
		return fnmatch(pattern, path,
		               FNM_LEADING_DIR | (strstr(pattern, "**") ? 0 : FNM_PATHNAME)) == 0;

	int before = folders - pattern;
	g_autofree char *without = g_strdup_printf("%.*s%s", before, pattern, folders + 3);

	return matches_from_top(pattern, path, before + 3) ||
	       matches_from_top(without, path, before);
}

static bool matches(const char *pattern, const char *path)
{
	bool any_depth = g_str_has_prefix(pattern, "**/");
	g_autofree char *plain = g_strdup(pattern + (any_depth ? 3 : 0));

	if (g_str_has_suffix(plain, "/"))
		plain[strlen(plain) - 1] = '\0';
	any_depth |= !strchr(plain, '/');

	const char *wanted = g_str_has_prefix(plain, "./") ? plain + 2 : plain;

	while (!matches_from_top(wanted, path, 0))
		if (!any_depth || !(path = strchr(path, '/')) || !*++path)
			return false;
	return true;
}

static bool matches_any(const struct secrets *secrets, char **patterns, const char *path)
{
	for (; *patterns; patterns++) {
		g_autofree char *full = **patterns == '/' && *path != '/'
		                                ? g_build_filename(secrets->workspace, path, NULL)
		                                : NULL;

		if (**patterns == '/' ? matches_from_top(*patterns, full ?: path, 0)
		    : *path != '/'
		            ? matches(*patterns, path)
		            : !strchr(*patterns, '/') && matches(*patterns, strrchr(path, '/') + 1))
			return true;
	}
	return false;
}

bool is_named_secret(const struct secrets *secrets, const char *path)
{
	return matches_any(secrets, secrets->hide, path);
}

bool is_secret(const struct secrets *secrets, const char *path, bool is_folder)
{
	const char *slash = strrchr(path, '/');
	/* A folder named .env is a Python environment. */
	bool by_default = !is_folder && is_env_file(slash ? slash + 1 : path);

	return (by_default || is_named_secret(secrets, path)) &&
	       !matches_any(secrets, secrets->show, path);
}

/* Both spellings are kept: a link that the pattern names is a secret too, wherever it leads. */
static char **resolve_patterns(const char *const *patterns, const char *home)
{
	g_autoptr(GStrvBuilder) resolved = g_strv_builder_new();

	for (; *patterns; patterns++) {
		if (!strchr("/~", **patterns)) {
			g_strv_builder_add(resolved, *patterns);
			continue;
		}

		g_autofree char *joined =
			g_build_filename(**patterns == '~' ? home : "/", *patterns + 1, NULL);
		g_autofree char *full = g_canonicalize_filename(joined, "/"),
				*real = path_resolve(full);

		g_strv_builder_add(resolved, real);
		if (!text_equal(real, full))
			g_strv_builder_add(resolved, full);
	}
	return g_strv_builder_end(resolved);
}

void secrets_clear(struct secrets *secrets)
{
	g_strfreev(secrets->hide);
	g_strfreev(secrets->show);
}

bool secrets_init(struct secrets *secrets, const char *workspace, const char *home,
                  const char *const *hide, const char *const *show, GError **error)
{
	*secrets = (struct secrets){ workspace, resolve_patterns(hide, home),
		                     resolve_patterns(show, home) };
	for (const char *const *pattern = hide; *pattern; pattern++) {
		if (g_pattern_match_simple("*{*,*}*", *pattern))
			return failure(
				error,
				"jail.hide: '%s' has braces; list each pattern, separated by ;",
				*pattern);
		if (strchr("/~", **pattern) && strstr(*pattern, "**"))
			return failure(
				error,
				"jail.hide: '%s' has **, which works only in a pattern relative to the workspace",
				*pattern);
	}
	return true;
}
