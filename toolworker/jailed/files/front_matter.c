#include "toolworker/jailed/files/front_matter.h"

#include "common/text.h"

static bool is_fence(const char *line)
{
	return g_str_has_prefix(line, "---") && text_is_blank(line + strlen("---"));
}

static char *unquote(const char *value)
{
	GString *text = g_string_new(NULL);
	char quote = *value++;

	for (; *value; value++) {
		if (quote == '"' && value[0] == '\\' && value[1]) {
			value++;
			g_string_append_c(text, strchr("nt", *value) ? ' ' : *value);
		} else if (*value != quote || (quote == '\'' && *++value == quote)) {
			g_string_append_c(text, *value);
		} else {
			break;
		}
	}
	return g_string_free(text, false);
}

/* `first` follows the colon, and `lines` are those after it. */
static char *scalar(char *first, char **lines)
{
	bool is_block = *g_strstrip(first) == '>' || *first == '|';
	g_autoptr(GString) value = g_string_new(is_block ? "" : first);

	for (; *lines && (!**lines || g_ascii_isspace(**lines)); lines++)
		if (*g_strstrip(*lines))
			g_string_append_printf(value, "%s%s", value->len ? " " : "", *lines);
	if (!is_block && (*value->str == '"' || *value->str == '\''))
		return unquote(value->str);

	const char *comment = is_block ? NULL : strstr(value->str, " #");

	return g_strndup(value->str, comment ? (size_t)(comment - value->str) : value->len);
}

char *front_matter_text(const char *document, const char *key)
{
	g_auto(GStrv) lines = g_strsplit(document, "\n", -1);

	if (!*lines || !is_fence(*lines))
		return NULL;
	for (char **line = lines + 1; *line && !is_fence(*line); line++)
		if (g_str_has_prefix(*line, key) && (*line)[strlen(key)] == ':')
			return scalar(*line + strlen(key) + 1, line + 1);
	return NULL;
}
