#include "agentctl/terminal/progress.h"

#include "agentctl/terminal/screen.h"
#include "agentctl/terminal/wording.h"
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

void progress_draw(const Progress *progress, GString *rows)
{
	static const char *const frames[] = { "⠋", "⠙", "⠹", "⠸", "⠼", "⠴", "⠦", "⠧", "⠇", "⠏" };
	int64_t ms = progress_ms(progress);
	g_autofree char *time = ms < 1000 ? g_strdup("") : duration_text(ms);
	g_auto(GStrv) lines = g_strsplit(last_lines(progress->output->str, OUTPUT_ROWS), "\n", -1);
	g_autoptr(GString) output = g_string_new(NULL);
	int columns = MIN(screen_columns(stdout), screen_columns(stderr));

	g_string_append_printf(rows, CYAN "%s" PLAIN " ",
	                       frames[ms / FRAME_MS % G_N_ELEMENTS(frames)]);
	styled_cut(rows, progress->title, columns - 4 - (int)strlen(time));
	g_string_append_printf(rows, DIM "  %s\n", time);
	for (char **line = lines; *line; line++)
		styled_wrap(output, last_drawing(*line),
		            (struct margin){ DIM "  ", DIM "  ", columns }, BETWEEN_WORDS);
	g_string_append(rows, last_lines(output->str, OUTPUT_ROWS));
}
