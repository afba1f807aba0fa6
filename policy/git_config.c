#include "policy/git_config.h"

#include "common/text.h"

enum {
	LONGEST_HEADING = 1024, /* it is copied into every key below it */
};

static bool is_space(char c)
{
	return c == ' ' || c == '\t' || c == '\r';
}

static void skip_spaces(const char **at)
{
	while (is_space(**at))
		++*at;
}

static bool take(const char **at, char c)
{
	if (**at != c)
		return false;
	++*at;
	return true;
}

static bool take_line_end(const char **at)
{
	if ((*at)[0] == '\r' && (*at)[1] == '\n')
		++*at;
	return !**at || take(at, '\n');
}

static void read_name(const char **at, GString *name, bool dotted)
{
	for (; g_ascii_isalnum(**at) || **at == '-' || (dotted && **at == '.'); ++*at)
		g_string_append_c(name, g_ascii_tolower(**at));
}

/* After the bracket of [section] or [section "subsection"]. */
static bool read_heading(const char **at, GString *section)
{
	read_name(at, g_string_truncate(section, 0), true);
	if (is_space(**at)) {
		skip_spaces(at);
		if (!take(at, '"'))
			return false;
		for (g_string_append_c(section, '.'); !take(at, '"'); ++*at) {
			take(at, '\\');
			if (!**at || **at == '\n')
				return false;
			g_string_append_c(section, **at);
		}
	}
	return section->len && take(at, ']');
}

static bool read_escape(const char **at, GString *value)
{
	static const char letters[] = "ntb\\\"", meanings[] = "\n\t\b\\\"";

	if (take_line_end(at))
		return true;

	const char *letter = strchr(letters, *(*at)++);

	if (letter)
		g_string_append_c(value, meanings[letter - letters]);
	return letter != NULL;
}

static bool read_value(const char **at, GString *value)
{
	bool quoted = false;
	size_t kept = 0; /* the length without trailing spaces */

	while (!take_line_end(at)) {
		char c = *(*at)++;

		if (!quoted && (c == '#' || c == ';')) {
			*at = strchrnul(*at, '\n');
		} else if (!quoted && is_space(c)) {
			if (value->len)
				g_string_append_c(value, c);
		} else {
			if (c == '"')
				quoted = !quoted;
			else if (c != '\\')
				g_string_append_c(value, c);
			else if (!read_escape(at, value))
				return false;
			kept = value->len;
		}
	}
	g_string_truncate(value, kept);
	return !quoted;
}

struct setting {
	const char *key, *value;
	const char *start, *end; /* in the text */
};

typedef void setting_visitor(const struct setting *setting, void *data);

static bool read_setting(const char **at, const GString *section, setting_visitor *visit,
                         void *data)
{
	g_autoptr(GString) key = g_string_append_c(g_string_new(section->str), '.');
	g_autoptr(GString) value = g_string_new(NULL);
	const char *start = *at;

	read_name(at, key, false);
	skip_spaces(at);
	if (take_line_end(at))
		g_string_assign(value, "true");
	else if (!take(at, '=') || !read_value(at, value))
		return false;
	visit(&(struct setting){ key->str, value->str, start, *at }, data);
	return true;
}

static bool read_settings(const char *text, size_t length, setting_visitor *visit, void *data)
{
	g_autoptr(GString) section = g_string_new(NULL);
	bool good = strlen(text) == length;

	for (const char *at = text_skip_bom(text); good && *at;) {
		if (is_space(*at) || *at == '\n')
			at++;
		else if (*at == '#' || *at == ';')
			at = strchrnul(at, '\n');
		else if (take(&at, '['))
			good = read_heading(&at, section) && section->len <= LONGEST_HEADING;
		else
			good = g_ascii_isalpha(*at) && read_setting(&at, section, visit, data);
	}
	return good;
}

static int compare_keys(const void *a, const void *b, void *unused G_GNUC_UNUSED)
{
	return strcmp(a, b);
}

static void collect(const struct setting *setting, void *settings)
{
	GPtrArray *values = g_tree_lookup(settings, setting->key);

	if (!values) {
		values = g_ptr_array_new_null_terminated(1, g_free, true);
		g_tree_insert(settings, g_strdup(setting->key), values);
	}
	g_ptr_array_add(values, g_strdup(setting->value));
}

GTree *git_config_parse(const char *text, size_t length)
{
	g_autoptr(GTree) settings =
		g_tree_new_full(compare_keys, NULL, g_free, (GDestroyNotify)g_ptr_array_unref);

	return read_settings(text, length, collect, settings) ? g_steal_pointer(&settings) : NULL;
}

struct removal {
	GHashTable *keys;
	const char *copied; /* up to here */
	GString *rest;
};

static void remove_setting(const struct setting *setting, void *data)
{
	struct removal *removal = data;
	GString *rest = removal->rest;

	if (!g_hash_table_contains(removal->keys, setting->key))
		return;
	g_string_append_len(rest, removal->copied, setting->start - removal->copied);
	while (rest->len > 0 && is_space(rest->str[rest->len - 1]))
		g_string_truncate(rest, rest->len - 1);
	if (rest->len > 0 && rest->str[rest->len - 1] != '\n') /* it shared its heading's line */
		g_string_append_c(rest, '\n');
	removal->copied = setting->end;
}

static void append_quoted(GString *text, const char *start, const char *end)
{
	g_string_append_c(text, '"');
	for (; start < end; start++) {
		if (strchr("\"\\\n", *start))
			g_string_append_c(text, '\\');
		g_string_append_c(text, *start == '\n' ? 'n' : *start);
	}
	g_string_append_c(text, '"');
}

static void append_setting(const struct setting *setting, void *data)
{
	struct removal *removal = data;
	const char *key = setting->key, *first_dot = strchr(key, '.'),
		   *last_dot = strrchr(key, '.');
	GString *text = removal->rest;

	if (!g_hash_table_contains(removal->keys, key))
		return;
	g_string_append_printf(text, "\n[%.*s", (int)(first_dot - key), key);
	if (first_dot != last_dot)
		append_quoted(g_string_append_c(text, ' '), first_dot + 1, last_dot);
	g_string_append_printf(text, "]\n\t%s = ", last_dot + 1);
	append_quoted(text, setting->value, strchr(setting->value, '\0'));
	g_string_append_c(text, '\n');
}

GString *git_config_revert(const GString *before, const GString *after, GHashTable *keys)
{
	g_autoptr(GString) text = g_string_new(NULL);
	struct removal removal = { keys, after->str, text };

	if (!read_settings(after->str, after->len, remove_setting, &removal))
		return NULL;
	g_string_append(text, removal.copied);
	return read_settings(before->str, before->len, append_setting, &removal)
	               ? g_steal_pointer(&text)
	               : NULL;
}
