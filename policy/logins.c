#include "policy/logins.h"

#include <fnmatch.h>
#include <stdint.h>
#include <string.h>

#include "common/text.h"

/* "AUTH" but not "AUTHOR"; "KEY" and "PAT" only as words or endings, so not "KEYMAP" or "PATH". */
#define SECRET_WORD \
	"token|secret|passw|passphrase|credential|cookie|authoriz|auth(?!or)|bearer|askpass|netrc|" \
	"keyfile|keyring|extraheader|(?:key|pass|pwd|(?<![a-z])pat|(?<![a-z])pw|username)(?![a-z])"

/* Compiled at first use, and kept. */
static const GRegex *compiled(GRegex **regex, const char *pattern)
{
	return *regex
	               ?: (*regex = g_regex_new(pattern,
	                                        G_REGEX_CASELESS | G_REGEX_DOTALL | G_REGEX_RAW, 0,
	                                        NULL));
}

bool names_login(const char *name)
{
	static GRegex *regex;

	return g_regex_match(compiled(&regex, SECRET_WORD), name, 0, NULL);
}

bool holds_login(const char *text)
{
	static GRegex *regex;

	return g_regex_match(
		compiled(&regex,
	                 "(?:" SECRET_WORD ")[\\w.-]*[\"']?\\s*[=:]|bearer\\s|private key|"
	                 "--(?:token|password)\\s|(?<![a-z])(?:gh[pousr]_|github_pat_|glpat-|"
	                 "npm_|pypi-|xox[a-z]-|sk-)[\\w-]{20}"),
		text, 0, NULL);
}

/* An ssh address keeps its user, which is no secret. */
char *urls_without_logins(const char *text)
{
	static GRegex *login, *query;
	g_autofree char *plain = g_regex_replace(
		compiled(&login, "(https?://)[^/\\s\"'<]*@|(://)[^/\\s\"'<:]*:[^/\\s\"'<]*@"), text,
		-1, 0, "\\1\\2", 0, NULL);

	return g_regex_replace(compiled(&query, "(https?://[^?\\s\"'<]*)\\?[^\\s\"'<]*"), plain, -1,
	                       0, "\\1", 0, NULL);
}

/* The jail has its own proxy, if any, and the user's may have a password. */
static bool is_proxy_setting(const char *key)
{
	return strcasestr(key, "proxy") && !strcasestr(key, "goproxy") &&
	       !strcasestr(key, "gonoproxy");
}

static int brackets_opened(const char *line)
{
	int count = 0;

	for (; *line; line++)
		count += (*line == '[' || *line == '{') - (*line == ']' || *line == '}');
	return count;
}

char *settings_without_logins(const char *text)
{
	g_auto(GStrv) lines = g_strsplit(text_skip_bom(text), "\n", -1);
	GString *kept = g_string_new(NULL);
	bool in_dropped_section = false;
	int dropped_brackets = 0;
	size_t dropped_indent =
		SIZE_MAX; /* a deeper line goes on with the value that was dropped */

	for (char **each = lines; *each; each++) {
		size_t indent = strspn(*each, " \t");
		g_autofree char *line = urls_without_logins(*each);
		const char *start = line + indent;
		g_autofree char *key = g_strndup(start, strcspn(start, "= \t"));
		bool has_key = !strstr(key, "://");

		if (text_is_blank(line) || strchr("#;", *start))
			continue;
		if (dropped_brackets > 0 || indent > dropped_indent) {
			dropped_brackets += brackets_opened(line);
			continue;
		}
		dropped_indent = SIZE_MAX;
		if (*start == '[')
			in_dropped_section = g_str_has_prefix(start, "[env") || names_login(start);
		if (in_dropped_section)
			continue;
		if ((has_key && (names_login(key) || is_proxy_setting(key))) || holds_login(line)) {
			dropped_brackets = brackets_opened(line);
			dropped_indent = indent;
		} else {
			g_string_append_printf(kept, "%s\n", line);
		}
	}
	return g_string_free(kept, false);
}

/* What is never closed goes to the end, as in a file that was cut short. (*SKIP) keeps a tag that
 * never ends from being searched again from each < in it. */
char *xml_without_logins(const char *text)
{
	static GRegex *comments, *elements;
	g_autofree char *bare = g_regex_replace_literal(compiled(&comments, "<!--.*?(?:-->|$)"),
	                                                text, -1, 0, "", 0, NULL);
	g_autofree char *kept = g_regex_replace_literal(
		compiled(&elements, "<(servers|proxies|(?=[\\w.-]*(?:" SECRET_WORD
	                            "))[\\w.-]++)(?:\\s[^>]*+(*SKIP))?(?<!/)>.*?(?:</\\1\\s*>|$)"),
		bare, -1, 0, "", 0, NULL);

	return urls_without_logins(kept);
}

bool is_login_file(const char *name)
{
	for (const char *const *pattern =
	             WORDS("credentials", "credentials.toml", "credentials.json", ".credentials*",
	                   "*token", "*tokens.json", "auth.json", "auth.toml", "*npmrc", "pip.conf",
	                   ".pypirc", ".netrc", "*condarc", ".mambarc", "*.key", "id_*[!b]",
	                   "settings.xml");
	     *pattern; pattern++)
		if (fnmatch(*pattern, name, FNM_CASEFOLD) == 0)
			return true;
	return false;
}
