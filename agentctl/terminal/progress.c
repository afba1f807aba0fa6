#include "agentctl/terminal/progress.h"

#include "agentctl/terminal/screen.h"
#include "common/text.h"

enum {
	OUTPUT_KEPT = 4096,
	OUTPUT_ROWS = 6,
	FRAME_MS = 80,
};

Progress *progress_new(const char *title)
{
	Progress *progress = g_new(Progress, 1);

	*progress = (Progress){ text_printable(title), g_get_monotonic_time(), g_string_new(NULL) };
	return progress;
}

void progress_free(Progress *progress)
{
	g_free(progress->title);
	g_string_free(progress->output, true);
	g_free(progress);
}

void progress_add(Progress *progress, const char *output)
{
	GString *kept = g_string_append(progress->output, output);

	if (kept->len > OUTPUT_KEPT)
		g_string_erase(kept, 0, text_cut(kept->str, kept->len, kept->len - OUTPUT_KEPT));
}

int64_t progress_ms(const Progress *progress)
{
	return (g_get_monotonic_time() - progress->started) / G_TIME_SPAN_MILLISECOND;
}

const char *last_lines(const char *text, int count)
{
	const char *start = *text ? strchr(text, '\0') - 1 : text;

	while (start > text && (start[-1] != '\n' || --count > 0))
		start--;
	return start;
}

/* A progress bar redraws its line after a carriage return; only the last drawing counts. */
static const char *last_drawing(char *line)
{
	const char *start = strrchr(g_strchomp(line), '\r');

	return start ? start + 1 : line;
}

void progress_draw(const Progress *progress, GString *rows)
{
	static const char *const frames[] = { "⠋", "⠙", "⠹", "⠸", "⠼", "⠴", "⠦", "⠧", "⠇", "⠏" };
	int64_t ms = progress_ms(progress);
	g_autofree char *time = ms < 1000 ? g_strdup("") : duration_text(ms);
	g_auto(GStrv) lines = g_strsplit(last_lines(progress->output->str, OUTPUT_ROWS), "\n", -1);
	int columns = MIN(screen_columns(stdout), screen_columns(stderr));

	g_string_append_printf(rows, CYAN "%s" PLAIN " ",
	                       frames[ms / FRAME_MS % G_N_ELEMENTS(frames)]);
	styled_cut(rows, progress->title, columns - 4 - (int)strlen(time));
	g_string_append_printf(rows, DIM "  %s\n", time);
	for (char **line = lines; *line; line++)
		styled_wrap(rows, last_drawing(*line), (struct margin){ DIM "  ", "", UNLIMITED },
		            ANYWHERE);
}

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
