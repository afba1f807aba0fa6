#include "agentctl/terminal/wording.h"

#include "agentctl/terminal/styled.h"
#include "common/text.h"

char *duration_text(int64_t ms)
{
	if (ms < 1000)
		return g_strdup_printf("%dms", (int)ms);
	if (ms < 60000)
		return g_strdup_printf("%d.%ds", (int)(ms / 1000), (int)(ms / 100 % 10));
	return g_strdup_printf("%dm%02ds", (int)(ms / 60000), (int)(ms / 1000 % 60));
}

char *local_time_text(const char *time)
{
	g_autoptr(GDateTime) parsed = g_date_time_new_from_iso8601(time ?: "", NULL);
	g_autoptr(GDateTime) local = parsed ? g_date_time_to_local(parsed) : NULL;

	return local ? g_date_time_format(local, "%F %T") : g_strdup(time ?: "");
}

const char *outcome_style(const char *outcome)
{
	if (text_equal(outcome, "ok"))
		return GREEN;
	return text_equal(outcome, "error") || text_equal(outcome, "denied") ? RED : YELLOW;
}

const char *last_lines(const char *text, int count)
{
	const char *start = *text ? strchr(text, '\0') - 1 : text;

	while (start > text && (start[-1] != '\n' || --count > 0))
		start--;
	return start;
}

const char *last_drawing(char *line)
{
	const char *start = strrchr(g_strchomp(line), '\r');

	return start ? start + 1 : line;
}

char *shortened(const char *text, size_t limit)
{
	size_t length = strlen(text), kept = text_cut(text, length, limit);

	return g_strdup_printf("%.*s%s", (int)kept, text, kept < length ? "…" : "");
}
