#include "agentctl/terminal/transcript.h"

#include <unistd.h>

#include "agentctl/interrupt.h"
#include "agentctl/terminal/markdown.h"
#include "agentctl/terminal/progress.h"
#include "agentctl/terminal/result.h"
#include "agentctl/terminal/screen.h"
#include "agentctl/terminal/wording.h"
#include "common/text.h"

enum {
	LONGEST_REMARK = 400,
	TASKS_SHOWN = 8,
};

struct call {
	char *id;
	bool is_command;
	bool declined;
	Progress *progress;
};

/* On a terminal, a blank row parts the model's words from what is around them in a turn. */
enum passage {
	OF_NOTHING,
	OF_WORDS,
	OF_CALLS,
};

struct Transcript {
	GString *unprinted;  /* Markdown that may yet change its shape */
	enum passage last;   /* what was printed last */
	bool line_open;      /* the model's words did not end their line */
	bool in_turn;        /* otherwise the events are history, and took no time */
	bool is_users_call;  /* and not the model's turn */
	int context_percent; /* how full the model's context is; -1 if unknown */
	Progress *waiting;   /* for the model */
	GPtrArray *calls;    /* under way */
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
	if (rows->len > 0 && transcript->last != OF_NOTHING)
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
	if (rows->len > 0)
		transcript->last = OF_WORDS;
}

static void finish_words(Transcript *transcript)
{
	print_words(transcript, transcript->unprinted->len);
	if (transcript->line_open)
		screen_print(stdout, "\n");
	transcript->line_open = false;
}

static void wait_afresh(Transcript *transcript, const char *title)
{
	progress_free(transcript->waiting);
	transcript->waiting = progress_new(title);
}

static void on_begin(Transcript *transcript, const json_t *event)
{
	transcript->is_users_call = json_is_true(json_object_get(event, "own"));
	transcript->in_turn = true;
	transcript->context_percent = -1;
	wait_afresh(transcript, "waiting for the model");
}

static void on_prompt(Transcript *transcript, const json_t *event)
{
	const char *text = text_of(event);
	g_autofree char *first_line = g_strndup(text, strcspn(text, "\n"));
	g_autoptr(GString) rows = g_string_new(NULL);

	finish_words(transcript);
	transcript->last = OF_NOTHING;
	styled_wrap(rows, g_str_has_prefix(text, "<attachment ") ? first_line : text,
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

/* Newer models make their remarks between calls as the last words of a thought. */
static void print_remark(Transcript *transcript)
{
	g_autofree char *thought = g_strchomp(g_strdup(transcript->waiting->output->str));
	g_autofree char *remark =
		shortened(g_strchug(g_strrstr(thought, "\n\n") ?: thought), LONGEST_REMARK);

	if (*remark)
		screen_say(stderr, "%s" DIM ITALIC "%s", transcript->last == OF_NOTHING ? "" : "\n",
		           remark);
	g_string_truncate(transcript->waiting->output, 0);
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
	print_remark(transcript);
	if (transcript->last == OF_WORDS)
		screen_print(stdout, "\n");
	transcript->last = isatty(STDERR_FILENO) ? OF_CALLS : OF_NOTHING;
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

static void on_approval(Transcript *transcript, const json_t *event)
{
	struct call *call = find_call(transcript, event);

	if (call)
		call->declined = text_equal(json_get_text(event, "answer"), "reject_once");
	on_start(transcript, event);
}

static void on_output(Transcript *transcript, const json_t *event)
{
	struct call *call = find_call(transcript, event);

	if (call)
		progress_add(call->progress, text_of(event));
}

static void on_result(Transcript *transcript, const json_t *event)
{
	struct call *call = find_call(transcript, event);

	if (!call)
		return;

	g_autofree char *took =
		transcript->in_turn ? duration_text(progress_ms(call->progress)) : NULL;
	g_autoptr(GString) rows = g_string_new(NULL);

	result_render(rows,
	              &(struct ended_call){ call->progress->title, call->is_command,
	                                    transcript->is_users_call, call->declined, took,
	                                    event },
	              screen_columns(stderr));
	screen_print(stderr, "%s", rows->str);
	g_ptr_array_remove(transcript->calls, call);
	wait_afresh(transcript, "waiting for the model");
}

static bool task_is(const json_t *task, const char *status)
{
	return text_equal(json_get_text(task, "status"), status);
}

/* The list outlasts conversations, so of a long one this shows where the work stands. */
static void on_tasks(Transcript *transcript G_GNUC_UNUSED, const json_t *event)
{
	const json_t *tasks = json_object_get(event, "tasks");
	size_t count = json_array_size(tasks), first = 0;
	g_autoptr(GString) rows = g_string_new(NULL);

	while (count - first > TASKS_SHOWN && task_is(json_array_get(tasks, first), "completed"))
		first++;
	for (size_t i = first; i < MIN(count, first + TASKS_SHOWN); i++) {
		const json_t *task = json_array_get(tasks, i);
		g_autofree char *text = text_printable(text_of(task));
		g_autofree char *row = g_strconcat(task_is(task, "completed")     ? DIM "  [x] "
		                                   : task_is(task, "in_progress") ? BOLD "  [>] "
		                                                                  : "  [ ] ",
		                                   text, NULL);

		styled_cut(rows, row, screen_columns(stderr));
		g_string_append(rows, PLAIN "\n");
	}
	if (count > TASKS_SHOWN)
		g_string_append_printf(rows, DIM "  and %zu more" PLAIN "\n", count - TASKS_SHOWN);
	screen_print(stderr, "%s", rows->str);
}

static void on_notice(Transcript *transcript, const json_t *event)
{
	finish_words(transcript);
	screen_say(stderr, YELLOW "! %s", text_of(event));
}

static void on_question(Transcript *transcript, const json_t *event G_GNUC_UNUSED)
{
	finish_words(transcript);
}

static void on_context(Transcript *transcript, const json_t *event)
{
	json_int_t size = json_get_integer(event, "size");

	if (size > 0)
		transcript->context_percent = 100.0 * json_get_integer(event, "used") / size;
}

static void print_usage(const json_t *usage, int context_percent)
{
	json_int_t input = json_get_integer(usage, "input");
	json_int_t output = json_get_integer(usage, "output");
	g_autofree char *context =
		context_percent < 0 ? NULL
				    : g_strdup_printf("; context %d%% full", context_percent);

	if (input > 0 || output > 0)
		screen_say(stderr, DIM "tokens: %lld in (%lld cached), %lld out%s", input,
		           json_get_integer(usage, "cached"), output, context ?: "");
}

static void on_end(Transcript *transcript, const json_t *event)
{
	finish_words(transcript);
	screen_release();
	transcript->in_turn = false;
	transcript->last = OF_NOTHING;
	g_ptr_array_set_size(transcript->calls, 0);
	if (text_equal(json_get_text(event, "stop_reason"), "cancelled"))
		screen_say(stderr, YELLOW "Stopped.");
	print_usage(json_object_get(event, "usage"), transcript->context_percent);
}

static const struct {
	const char *type;
	void (*handle)(Transcript *transcript, const json_t *event);
} handlers[] = {
	{ "begin", on_begin },       { "prompt", on_prompt },   { "text", on_text },
	{ "thought", on_thought },   { "call", on_call },       { "start", on_start },
	{ "approval", on_approval }, { "output", on_output },   { "result", on_result },
	{ "notice", on_notice },     { "context", on_context }, { "end", on_end },
	{ "question", on_question }, { "tasks", on_tasks },
};

void transcript_add(Transcript *transcript, const json_t *event)
{
	for (size_t i = 0; i < G_N_ELEMENTS(handlers); i++)
		if (text_equal(handlers[i].type, json_get_text(event, "type")))
			handlers[i].handle(transcript, event);
}

void transcript_draw(Transcript *transcript, const char *footer)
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
	else
		g_string_append(rows, footer);
	screen_show(rows->str);
}
