#include "agentctl/terminal/transcript.h"

#include <unistd.h>

#include "agentctl/interrupt.h"
#include "agentctl/terminal/diff.h"
#include "agentctl/terminal/markdown.h"
#include "agentctl/terminal/progress.h"
#include "agentctl/terminal/screen.h"
#include "common/text.h"

enum {
	EXCERPT_LINES = 3,
	EXCERPT_BYTES = 400,
};

struct call {
	char *id;
	bool is_command;
	Progress *progress;
};

struct Transcript {
	GString *unprinted; /* Markdown that may yet change its shape */
	bool spoke;         /* the model's words were the last thing printed */
	bool line_open;     /* and they did not end their line */
	bool in_turn;       /* otherwise the events are history, and took no time */
	Progress *waiting;  /* for the model */
	GPtrArray *calls;   /* under way */
};

static void free_call(void *data)
{
	struct call *call = data;

	g_free(call->id);
	progress_free(call->progress);
	g_free(call);
}

Transcript *transcript_new(void)
{
	Transcript *transcript = g_new0(Transcript, 1);

	transcript->unprinted = g_string_new(NULL);
	transcript->waiting = progress_new("");
	transcript->calls = g_ptr_array_new_with_free_func(free_call);
	return transcript;
}

void transcript_free(Transcript *transcript)
{
	g_string_free(transcript->unprinted, true);
	progress_free(transcript->waiting);
	g_ptr_array_unref(transcript->calls);
	g_free(transcript);
}

static const char *text_of(const json_t *event)
{
	return json_get_text(event, "text") ?: "";
}

static void render_words(const Transcript *transcript, size_t length, GString *rows)
{
	markdown_render(rows, transcript->unprinted->str, length, screen_columns(stdout));
	if (rows->len > 0 && transcript->spoke)
		g_string_prepend_c(rows, '\n');
}

static void print_words(Transcript *transcript, size_t length)
{
	g_autoptr(GString) rows = g_string_new(NULL);

	if (length == 0)
		return;
	render_words(transcript, length, rows);
	g_string_erase(transcript->unprinted, 0, length);
	screen_print(stdout, "%s", rows->str);
	transcript->spoke |= rows->len > 0;
}

static void finish_words(Transcript *transcript)
{
	print_words(transcript, transcript->unprinted->len);
	if (transcript->line_open)
		screen_print(stdout, "\n");
	transcript->spoke = transcript->line_open = false;
}

static void wait_afresh(Transcript *transcript, const char *title)
{
	progress_free(transcript->waiting);
	transcript->waiting = progress_new(title);
}

static void on_begin(Transcript *transcript, const json_t *event G_GNUC_UNUSED)
{
	transcript->in_turn = true;
	wait_afresh(transcript, "waiting for the model");
}

static void on_prompt(Transcript *transcript, const json_t *event)
{
	g_autoptr(GString) rows = g_string_new(NULL);

	finish_words(transcript);
	styled_wrap(rows, text_of(event),
	            (struct margin){ BOLD "> ", BOLD "  ", screen_columns(stderr) }, BETWEEN_WORDS);
	screen_print(stderr, "\n%s", rows->str);
}

/* A pipe gets the Markdown itself, as it comes. */
static void on_text(Transcript *transcript, const json_t *event)
{
	const char *text = text_of(event);

	if (!text_equal(transcript->waiting->title, "writing"))
		wait_afresh(transcript, "writing");
	if (isatty(STDOUT_FILENO)) {
		g_string_append(transcript->unprinted, text);
	} else if (*text) {
		screen_print(stdout, "%s", text);
		transcript->line_open = !g_str_has_suffix(text, "\n");
	}
}

static void on_thought(Transcript *transcript, const json_t *event)
{
	if (!text_equal(transcript->waiting->title, "thinking"))
		wait_afresh(transcript, "thinking");
	progress_add(transcript->waiting, text_of(event));
}

static void on_call(Transcript *transcript, const json_t *event)
{
	struct call *call = g_new(struct call, 1);

	*call = (struct call){
		.id = g_strdup(json_get_text(event, "id")),
		.is_command = text_equal(json_get_text(event, "kind"), "execute"),
		.progress = progress_new(json_get_text(event, "title") ?: "a tool"),
	};
	finish_words(transcript);
	g_ptr_array_add(transcript->calls, call);
}

static struct call *find_call(const Transcript *transcript, const json_t *event)
{
	for (unsigned i = 0; i < transcript->calls->len; i++) {
		struct call *call = transcript->calls->pdata[i];

		if (text_equal(call->id, json_get_text(event, "id")))
			return call;
	}
	return NULL;
}

/* Time spent in a queue, or waiting for a person, is not the call's. */
static void on_start(Transcript *transcript, const json_t *event)
{
	struct call *call = find_call(transcript, event);

	if (call)
		call->progress->started = g_get_monotonic_time();
}

static void on_output(Transcript *transcript, const json_t *event)
{
	struct call *call = find_call(transcript, event);

	if (call)
		progress_add(call->progress, text_of(event));
}

static void append_summary(GString *rows, const Progress *progress, const char *outcome, bool timed,
                           int columns)
{
	bool ok = text_equal(outcome, "ok");
	g_autofree char *time = duration_text(progress_ms(progress));
	g_autofree char *ending = g_strdup_printf("%s%s%s" PLAIN DIM "%s%s" PLAIN, ok ? "" : "  ",
	                                          outcome_style(outcome), ok ? "" : outcome,
	                                          timed ? "  " : "", timed ? time : "");
	g_autofree char *safe_ending = styled_line(ending);
	int tool = strcspn(progress->title, " ");
	g_autofree char *title =
		g_strdup_printf("%s%s" PLAIN " " BOLD "%.*s" PLAIN "%s", outcome_style(outcome),
	                        ok ? "✓" : "✗", tool, progress->title, progress->title + tool);

	styled_cut(rows, title, columns - styled_width(safe_ending));
	g_string_append_printf(rows, "%s\n", safe_ending);
}

/* An error says most at its start, and a command's output at its end. */
static void append_excerpt(GString *rows, const char *text, int columns)
{
	bool is_error = g_str_has_prefix(text, "Error: ");
	const char *start = is_error ? text : last_lines(text, EXCERPT_LINES);
	g_auto(GStrv) lines = g_strsplit(start, "\n", EXCERPT_LINES + 1);

	for (int i = 0; i < (is_error ? 1 : EXCERPT_LINES) && lines[i]; i++) {
		size_t length = strlen(g_strchomp(lines[i]));
		size_t kept = text_cut(lines[i], length, EXCERPT_BYTES);
		g_autofree char *line =
			g_strdup_printf("%.*s%s", (int)kept, lines[i], kept < length ? "…" : "");

		styled_wrap(rows, line, (struct margin){ DIM "  ", DIM "  ", columns },
		            BETWEEN_WORDS);
	}
}

static void on_result(Transcript *transcript, const json_t *event)
{
	struct call *call = find_call(transcript, event);
	const char *outcome = json_get_text(event, "outcome") ?: "error";
	g_autoptr(GString) rows = g_string_new(NULL);
	int columns = screen_columns(stderr);
	json_t *diff;
	size_t i;

	if (!call)
		return;
	append_summary(rows, call->progress, outcome, transcript->in_turn, columns);
	if (!text_equal(outcome, "cancelled") && (call->is_command || !text_equal(outcome, "ok")))
		append_excerpt(rows, text_of(event), columns);
	json_array_foreach (json_object_get(event, "diffs"), i, diff)
		diff_render(rows, json_get_text(diff, "old_text") ?: "",
		            json_get_text(diff, "new_text") ?: "", columns);
	screen_print(stderr, "%s", rows->str);
	g_ptr_array_remove(transcript->calls, call);
	wait_afresh(transcript, "waiting for the model");
}

static void on_notice(Transcript *transcript, const json_t *event)
{
	finish_words(transcript);
	screen_say(stderr, YELLOW "! %s", text_of(event));
}

static void on_end(Transcript *transcript, const json_t *event)
{
	const json_t *usage = json_object_get(event, "usage");
	json_int_t input = json_get_integer(usage, "input"),
		   output = json_get_integer(usage, "output");

	finish_words(transcript);
	screen_release();
	transcript->in_turn = false;
	g_ptr_array_set_size(transcript->calls, 0);
	if (text_equal(json_get_text(event, "stop_reason"), "cancelled"))
		screen_say(stderr, YELLOW "Stopped.");
	if (input > 0 || output > 0)
		screen_say(stderr, DIM "tokens: %lld in, %lld cached, %lld out", input,
		           json_get_integer(usage, "cached"), output);
}

static const struct {
	const char *type;
	void (*handle)(Transcript *transcript, const json_t *event);
} handlers[] = {
	{ "begin", on_begin },     { "prompt", on_prompt }, { "text", on_text },
	{ "thought", on_thought }, { "call", on_call },     { "start", on_start },
	{ "approval", on_start },  { "output", on_output }, { "result", on_result },
	{ "notice", on_notice },   { "end", on_end },
};

void transcript_add(Transcript *transcript, const json_t *event)
{
	for (size_t i = 0; i < G_N_ELEMENTS(handlers); i++)
		if (text_equal(handlers[i].type, json_get_text(event, "type")))
			handlers[i].handle(transcript, event);
}

void transcript_draw(Transcript *transcript)
{
	g_autoptr(GString) rows = g_string_new(NULL);

	print_words(transcript, markdown_settled(transcript->unprinted->str));
	if (!screen_is_live())
		return;
	render_words(transcript, transcript->unprinted->len, rows);
	for (unsigned i = 0; i < transcript->calls->len; i++)
		progress_draw(((struct call *)transcript->calls->pdata[i])->progress, rows);
	if (transcript->calls->len == 0)
		progress_draw(transcript->waiting, rows);
	if (interrupt_count() > 0)
		g_string_append(rows, YELLOW "Stopping; Ctrl-C again leaves at once.\n");
	screen_show(rows->str);
}
