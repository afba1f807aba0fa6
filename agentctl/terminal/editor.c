#include "agentctl/terminal/editor.h"

#include <histedit.h>
#include <signal.h>
#include <wchar.h>

#include "agentctl/interrupt.h"
#include "agentctl/terminal/screen.h"
#include "agentctl/terminal/table.h"
#include "common/files.h"
#include "common/scope.h"
#include "common/text.h"

enum {
	HISTORY_SIZE = 1000,
	CHOICES_SHOWN = 20,
	ESCAPE_MS = 200, /* the rest of a key that begins with Esc comes within this */
};

struct Editor {
	EditLine *line; /* null unless at a terminal */
	History *history;
	char *history_file;
	completer *complete;
	void *context;
	const char *prompt, *draft; /* of the message being read */
	int wake;                   /* or -1 */
	const char *instead;        /* of what is typed, which is then `unfinished` */
	char *unfinished;
};

static Editor *editor_of(EditLine *line)
{
	void *editor = NULL;

	el_get(line, EL_CLIENTDATA, &editor);
	return editor;
}

/* libedit has set its handlers by now. They pass a signal on with kill(0), so a SIGTERM for us
 * would also end the script that runs us. */
static char *give_prompt(EditLine *line)
{
	sigaction(SIGTERM, &(struct sigaction){ .sa_handler = interrupt_note }, NULL);
	return (char *)editor_of(line)->prompt;
}

static unsigned char insert_paste(EditLine *line, wint_t key G_GNUC_UNUSED)
{
	g_autoptr(GString) pasted = g_string_new(NULL);
	size_t mark = strlen(PASTE_ENDS);
	el_rfunc_t reader = NULL;
	wchar_t c;

	el_wget(line, EL_GETCFN, &reader);
	el_wset(line, EL_GETCFN, EL_BUILTIN_GETCFN); /* ours makes up keys */
	while (el_wgetc(line, &c) == 1) {
		g_string_append_unichar(pasted, c == '\r' ? '\n' : c);
		if (pasted->len >= mark &&
		    text_equal(pasted->str + pasted->len - mark, PASTE_ENDS)) {
			el_insertstr(line, g_string_truncate(pasted, pasted->len - mark)->str);
			break;
		}
	}
	el_wset(line, EL_GETCFN, reader);
	return CC_REFRESH;
}

static unsigned char insert_line_feed(EditLine *line, wint_t key G_GNUC_UNUSED)
{
	el_insertstr(line, "\n");
	return CC_REFRESH;
}

static unsigned char insert_draft(EditLine *line, wint_t key G_GNUC_UNUSED)
{
	el_insertstr(line, g_steal_pointer(&editor_of(line)->draft) ?: "");
	return CC_REFRESH;
}

static void show_choices(char **choices)
{
	g_autoptr(Table) table = table_new();
	size_t count = g_strv_length(choices);

	for (size_t i = 0; i < MIN(count, CHOICES_SHOWN); i++) {
		const char *help = strchrnul(choices[i], '\t');

		table_row(table);
		table_cell(table, "%.*s", (int)(help - choices[i]), choices[i]);
		table_cell(table, DIM "%s", help + (*help != '\0'));
	}
	screen_print(stdout, "\n");
	table_print(table, CUT_CELLS);
	if (count > CHOICES_SHOWN)
		screen_say(stdout, DIM "and %zu more", count - CHOICES_SHOWN);
}

static unsigned char complete_word(EditLine *line, wint_t key G_GNUC_UNUSED)
{
	const Editor *editor = editor_of(line);
	const LineInfo *typed = el_line(line);
	g_autofree char *text = g_strndup(typed->buffer, typed->cursor - typed->buffer);
	size_t start = 0;
	g_auto(GStrv) choices = editor->complete(editor->context, text, &start);

	if (!choices)
		return el_insertstr(line, "\t") == 0 ? CC_REFRESH : CC_ERROR;
	if (!*choices)
		return CC_ERROR;

	size_t common = strcspn(*choices, "\t");
	const char *word = text + start;

	for (char **choice = choices + 1; *choice; choice++)
		while (strncmp(*choice, *choices, common) != 0)
			common--;

	g_autofree char *whole = g_strndup(*choices, text_cut(*choices, strlen(*choices), common));

	if (choices[1] && (!g_str_has_prefix(whole, word) || text_equal(whole, word))) {
		show_choices(choices);
		return CC_REDISPLAY;
	}
	el_deletestr(line, mbstowcs(NULL, word, 0));
	el_insertstr(line, whole);
	if (!choices[1] && !g_str_has_suffix(whole, "/"))
		el_insertstr(line, " ");
	return CC_REFRESH;
}

/* libedit lets an action start another only by way of its key. */
#define LINE_ABOVE_KEY L"\033[901~"
#define LINE_BELOW_KEY L"\033[902~"
#define EARLIER_MESSAGE_KEY L"\033[903~"
#define LATER_MESSAGE_KEY L"\033[904~"
#define DRAFT_KEY L"\033[905~"
#define WAKE_KEY L"\033[906~"
/* Ends an Esc that came alone, which would take the next key with it. By itself it does nothing. */
#define ALONE L"\034"

static unsigned char go_up(EditLine *line, wint_t key G_GNUC_UNUSED)
{
	const LineInfoW *text = el_wline(line);
	bool has_line_above = wmemchr(text->buffer, '\n', text->cursor - text->buffer);

	el_wpush(line, has_line_above ? LINE_ABOVE_KEY : EARLIER_MESSAGE_KEY);
	return CC_NORM;
}

static unsigned char go_down(EditLine *line, wint_t key G_GNUC_UNUSED)
{
	const LineInfoW *text = el_wline(line);
	bool has_line_below = wmemchr(text->cursor, '\n', text->lastchar - text->cursor);

	el_wpush(line, has_line_below ? LINE_BELOW_KEY : LATER_MESSAGE_KEY);
	return CC_NORM;
}

static unsigned char set_aside(EditLine *line, const char *instead)
{
	Editor *editor = editor_of(line);
	const LineInfo *typed = el_line(line);

	g_free(editor->unfinished);
	editor->unfinished = g_strndup(typed->buffer, typed->lastchar - typed->buffer);
	editor->instead = instead;
	return CC_NEWLINE;
}

static unsigned char keep(EditLine *line, wint_t key G_GNUC_UNUSED)
{
	return set_aside(line, "/keep");
}

static unsigned char wake(EditLine *line, wint_t key G_GNUC_UNUSED)
{
	return set_aside(line, "");
}

/* libedit's own reader does the reading. It also sets its handlers again after a signal, which it
 * cannot do for one that came during our wait, so then too the line is begun anew. */
static int read_key(EditLine *line, wchar_t *key)
{
	struct pollfd watched[] = { { STDIN_FILENO, POLLIN }, { editor_of(line)->wake, POLLIN } };
	bool may_wake = watched[1].fd >= 0;

	if (may_wake && poll(watched, G_N_ELEMENTS(watched), FOREVER) < 0 && interrupt_count() > 0)
		return -1;

	bool woken = may_wake && !watched[0].revents;

	if (woken)
		el_wpush(line, WAKE_KEY);
	el_wset(line, EL_GETCFN, EL_BUILTIN_GETCFN);

	int count = el_wgetc(line, key);

	el_wset(line, EL_GETCFN, read_key);
	if (count == 1 && *key == '\033' && !woken && poll(watched, 1, ESCAPE_MS) == 0)
		el_wpush(line, ALONE);
	return count;
}

static const struct {
	const wchar_t *name, *help;
	unsigned char (*run)(EditLine *line, wint_t key);
} actions[] = {
	{ L"paste", L"Insert pasted text", insert_paste },
	{ L"draft", L"Insert what was typed earlier", insert_draft },
	{ L"keep", L"Keep what a guard put back", keep },
	{ L"wake", L"Make way for a notice", wake },
	{ L"complete", L"Complete a command or a path", complete_word },
	{ L"line-feed", L"Begin another line", insert_line_feed },
	{ L"go-up", L"Go to the line above, or else the message before", go_up },
	{ L"go-down", L"Go to the line below, or else the message after", go_down },
};

static const struct {
	const wchar_t *keys, *action;
} bindings[] = {
	{ L"\\e[200~", L"paste" },
	{ L"^I", L"complete" },
	{ DRAFT_KEY, L"draft" },
	{ WAKE_KEY, L"wake" },
	{ L"\\e" ALONE, L"ed-redisplay" },
	{ L"^G", L"keep" },
	{ L"\\e\\r", L"line-feed" },
	{ L"\\e\\n", L"line-feed" },
	{ L"\\e[A", L"go-up" },
	{ L"\\eOA", L"go-up" },
	{ L"\\e[B", L"go-down" },
	{ L"\\eOB", L"go-down" },
	{ LINE_ABOVE_KEY, L"ed-prev-line" },
	{ LINE_BELOW_KEY, L"ed-next-line" },
	{ EARLIER_MESSAGE_KEY, L"ed-prev-history" },
	{ LATER_MESSAGE_KEY, L"ed-next-history" },
	{ L"^R", L"em-inc-search-prev" },
	{ L"^W", L"ed-delete-prev-word" },
	{ L"\\e[3~", L"ed-delete-next-char" },
	{ L"\\e[1~", L"ed-move-to-beg" },
	{ L"\\e[4~", L"ed-move-to-end" },
	{ L"\\e[1;5C", L"em-next-word" },
	{ L"\\e[1;5D", L"ed-prev-word" },
};

Editor *editor_new(const char *state_dir, completer *complete, void *context)
{
	Editor *editor = g_new0(Editor, 1);
	HistEvent event;

	editor->wake = -1;
	if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
		return editor;
	editor->complete = complete;
	editor->context = context;
	make_private_folder(state_dir, NULL);
	editor->history_file = g_build_filename(state_dir, "history", NULL);
	editor->history = history_init();
	history(editor->history, &event, H_SETSIZE, HISTORY_SIZE);
	history(editor->history, &event, H_SETUNIQUE, 1);
	history(editor->history, &event, H_LOAD, editor->history_file);

	editor->line = el_init("agentctl", stdin, stdout, stderr);
	el_set(editor->line, EL_EDITOR, "emacs");
	el_set(editor->line, EL_PROMPT, give_prompt);
	el_set(editor->line, EL_CLIENTDATA, editor);
	el_set(editor->line, EL_SIGNAL, 1);
	el_wset(editor->line, EL_GETCFN, read_key);
	el_set(editor->line, EL_HIST, history, editor->history);
	for (size_t i = 0; i < G_N_ELEMENTS(actions); i++)
		el_wset(editor->line, EL_ADDFN, actions[i].name, actions[i].help, actions[i].run);
	for (size_t i = 0; i < G_N_ELEMENTS(bindings); i++)
		el_wset(editor->line, EL_BIND, bindings[i].keys, bindings[i].action, NULL);
	el_source(editor->line, NULL);
	return editor;
}

void editor_free(Editor *editor)
{
	g_clear_pointer(&editor->line, el_end);
	g_clear_pointer(&editor->history, history_end);
	g_free(editor->history_file);
	g_free(editor->unfinished);
	g_free(editor);
}

static char *read_plainly(void)
{
	g_autofree char *line = NULL;
	size_t size = 0;

	return getline(&line, &size, stdin) < 0 ? NULL : g_strchomp(g_steal_pointer(&line));
}

static char *read_with_editing(Editor *editor)
{
	int count;

	el_resize(editor->line);
	el_set(editor->line, EL_PREP_TERM, 1); /* before the prompt invites typing */
	screen_mark_pastes(true);
	if (editor->draft)
		el_wpush(editor->line, DRAFT_KEY);

	g_autofree char *message = g_strdup(el_gets(editor->line, &count));

	screen_mark_pastes(false);
	editor->wake = -1;
	if (editor->instead) {
		screen_print(stdout, "\n");
		return g_strdup(g_steal_pointer(&editor->instead));
	}
	if (message)
		return g_strchomp(g_steal_pointer(&message));
	screen_print(stdout, "\n");
	return interrupt_count() > 0 && interrupt_forgive() ? g_strdup("") : NULL;
}

void editor_wake_for(Editor *editor, int fd)
{
	editor->wake = fd;
}

char *editor_take_unfinished(Editor *editor)
{
	return g_steal_pointer(&editor->unfinished);
}

char *editor_ask(Editor *editor, const char *question)
{
	editor->prompt = question;
	interrupt_insist(true);

	char *message = editor->line ? read_with_editing(editor) : read_plainly();

	interrupt_insist(false);
	editor->draft = NULL;
	return message;
}

char *editor_read(Editor *editor, const char *prompt, const char *draft)
{
	HistEvent event;

	editor->draft = draft && *draft ? draft : NULL;

	char *message = editor_ask(editor, prompt);

	if (editor->line && message && *message) {
		history(editor->history, &event, H_ENTER, message);
		history(editor->history, &event, H_SAVE, editor->history_file);
	}
	return message;
}
