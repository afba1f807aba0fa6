#include "policy/secrets.h"

#include <fnmatch.h>

#include "common/text.h"

static bool is_env_file(const char *name)
{
	if (!text_equal(name, ".env") && !g_str_has_prefix(name, ".env.") &&
	    !text_equal(name, ".env~"))
		return false;
	for (const char *const *example = WORDS(".example", ".sample", ".template", ".tmpl",
	                                        ".dist", ".defaults", ".schema");
	     *example; example++)
		if (strstr(name, *example))
			return false;
	return true;
}

static bool matches(const char *pattern, const char *path)
{
	bool any_depth = g_str_has_prefix(pattern, "**/");
	g_autofree char *plain = g_strdup(pattern + (any_depth ? 3 : 0));

	if (g_str_has_suffix(plain, "/"))
		plain[strlen(plain) - 1] = '\0';
	any_depth |= !strchr(plain, '/');

	const char *wanted = g_str_has_prefix(plain, "./") ? plain + 2 : plain;
	int flags = FNM_LEADING_DIR | (strstr(wanted, "**") ? 0 : FNM_PATHNAME);

	while (fnmatch(wanted, path, flags) != 0)
		if (!any_depth || !(path = strchr(path, '/')) || !*++path)
			return false;
	return true;
}

static bool matches_any(const char *const *patterns, const char *path)
{
	for (; *patterns; patterns++)
		if (matches(*patterns, path))
			return true;
	return false;
}

bool is_secret(const struct secrets *secrets, const char *path, bool is_folder)
{
	const char *slash = strrchr(path, '/');
	/* A folder named .env is a Python environment. */
	bool by_default = !is_folder && is_env_file(slash ? slash + 1 : path);

	return (by_default || matches_any(secrets->hide, path)) &&
	       !matches_any(secrets->show, path);
}
