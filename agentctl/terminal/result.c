#include "agentctl/terminal/result.h"

#include "agentctl/terminal/diff.h"
#include "agentctl/terminal/wording.h"
#include "common/text.h"

enum {
	OUTPUT_LINES = 3,
	LONGEST_LINE = 400,
};

static void append_summary(GString *rows, const struct ended_call *call, const char *outcome,
                           int columns)
{
	bool ok = text_equal(outcome, "ok");
	const char *style = outcome_style(outcome);
	int name = strcspn(call->title, " ");
	g_autofree char *start =
		g_strdup_printf("%s%s" PLAIN " " BOLD "%.*s" PLAIN "%s", style, ok ? "✓" : "✗",
	                        name, call->title, call->title + name);
	g_autoptr(GString) end = g_string_new(NULL);

	if (!ok)
		g_string_append_printf(end, "  %s%s" PLAIN, style, outcome);
	if (call->took)
		g_string_append_printf(end, "  " DIM "%s" PLAIN, call->took);
	styled_cut(rows, start, columns - styled_width(end->str));
	g_string_append_printf(rows, "%s\n", end->str);
}

/* Returns where the next line begins. */
static const char *append_line(GString *rows, const char *text, int columns)
{
	const char *end = strchrnul(text, '\n');
	g_autofree char *whole = g_strndup(text, end - text);
	g_autofree char *line = shortened(last_drawing(whole), LONGEST_LINE);

	styled_wrap(rows, line, (struct margin){ DIM "  ", DIM "  ", columns }, BETWEEN_WORDS);
	return end + (*end == '\n');
}

/* The summary has said this much already. */
static const char *past_error_label(const char *text)
{
	g_autoptr(GRegex) label = g_regex_new("^Error: (Tool '[^']*' failed: )?", 0, 0, NULL);
	g_autoptr(GMatchInfo) match = NULL;
	int end = 0;

	if (g_regex_match(label, text, 0, &match))
		g_match_info_fetch_pos(match, 0, NULL, &end);
	return text + end;
}

/* An error says most in its first line, and a command's output in its last ones. */
static void append_gist(GString *rows, const struct ended_call *call, const char *outcome,
                        int columns)
{
	const char *text = json_get_text(call->result, "text") ?: "";

	if (!text_equal(outcome, "ok"))
		text = append_line(rows, past_error_label(text), columns);
	if (!call->is_command || text_equal(outcome, "denied"))
		return;

	const char *shown = call->in_full ? text : last_lines(text, OUTPUT_LINES);

	if (shown > text)
		append_line(rows, "…", columns);
	while (*shown)
		shown = append_line(rows, shown, columns);
}

void result_render(GString *rows, const struct ended_call *call, int columns)
{
	g_autofree char *outcome =
		text_printable(json_get_text(call->result, "outcome") ?: "error");
	json_t *diff;
	size_t i;

	append_summary(rows, call, outcome, columns);
	if (!text_equal(outcome, "cancelled") && !call->declined)
		append_gist(rows, call, outcome, columns);
	json_array_foreach (json_object_get(call->result, "diffs"), i, diff)
		diff_render(rows, json_get_text(diff, "old_text") ?: "",
		            json_get_text(diff, "new_text") ?: "", columns);
}
