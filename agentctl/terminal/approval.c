#include "agentctl/terminal/approval.h"

#include <fcntl.h>
#include <termios.h>

#include "agentctl/interrupt.h"
#include "agentctl/terminal/screen.h"
#include "common/files.h"
#include "common/meta.h"
#include "common/scope.h"
#include "common/text.h"

#define GUTTER YELLOW "│" PLAIN " "

enum {
	ROWS_AT_A_GLANCE = 10
};

/* What may be answered beside no. */
struct offer {
	const char *prompt;
	struct {
		const char *word; /* or just its first letter */
		enum answer answer;
	} answers[4];
};

static const struct offer yes_or_no = { "[y]es", { { "yes", ANSWER_ONCE } } };
static const struct offer for_a_call = { "[y]es, [a]lways in this conversation",
	                                 { { "yes", ANSWER_ONCE }, { "always", ANSWER_ALWAYS } } };
static const struct offer for_a_host = {
	"[y]es once, for this [c]onversation, [a]lways in this workspace",
	{ { "yes", ANSWER_ONCE }, { "conversation", ANSWER_ALWAYS }, { "always", ANSWER_FOR_GOOD } }
};
static const struct offer for_a_signature = { "[y]es once, for this [c]onversation",
	                                      { { "yes", ANSWER_ONCE },
	                                        { "conversation", ANSWER_ALWAYS } } };

/* Piped input is part of the prompt, and must never be taken for an answer. */
static int open_keyboard(void)
{
	if (!isatty(STDERR_FILENO))
		return -1;
	return isatty(STDIN_FILENO) ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3)
	                            : open("/dev/tty", O_RDONLY | O_CLOEXEC);
}

bool approval_possible(void)
{
	auto_fd int keyboard = open_keyboard();

	return keyboard >= 0;
}

/* Every row of the call is behind a gutter, so that it cannot pose as words of ours. */
static void show(const char *call, const char *rule, const char *reason)
{
	g_autoptr(GString) rows = g_string_new(NULL);
	int count = 0;

	styled_wrap(rows, call, (struct margin){ GUTTER, GUTTER, screen_columns(stderr) },
	            ANYWHERE);
	for (const char *end = rows->str; (end = strchr(end, '\n')); end++)
		count++;
	screen_say(stderr, YELLOW BOLD "This call needs your approval:");
	screen_print(stderr, "%s", rows->str);
	if (count > ROWS_AT_A_GLANCE)
		screen_say(stderr, BOLD "It has %d rows: scroll up to read them all.", count);
	if (rule)
		screen_say(stderr, DIM "Rule %s: %s", rule, reason ?: "no reason given");
}

/* As in "no, use the other branch". */
static char *words_after_no(const char *typed)
{
	g_auto(GStrv) parts =
		g_regex_split_simple("^no?[ ,:.]+", typed, G_REGEX_CASELESS | G_REGEX_RAW, 0);

	return g_strv_length(parts) == 2 ? g_strdup(parts[1]) : NULL;
}

static bool stands_for(const char *typed, const char *word)
{
	return g_ascii_strcasecmp(typed, word) == 0 ||
	       (g_ascii_tolower(*typed) == *word && !typed[1]);
}

static enum answer await_answer(int keyboard, const char *question, const struct offer *offer,
                                char **why_not)
{
	screen_ring();
	for (;;) {
		g_autoptr(GString) typed = g_string_new(NULL);

		tcflush(keyboard, TCIFLUSH); /* what was typed ahead answers nothing */
		if (why_not)
			screen_say(stderr, DIM "To tell the model why not, answer: no, REASON");
		screen_print(stderr, BOLD "%s" PLAIN " %s, [N]o: ", question, offer->prompt);
		if (!wait_readable(keyboard, FOREVER) || read_some(keyboard, typed, 4096) <= 0) {
			screen_print(stderr, "\n");
			return interrupt_count() > 0 ? ANSWER_NONE : ANSWER_NO;
		}
		g_strstrip(typed->str);
		for (size_t i = 0; offer->answers[i].word; i++)
			if (stands_for(typed->str, offer->answers[i].word))
				return offer->answers[i].answer;
		if (!*typed->str || stands_for(typed->str, "no"))
			return ANSWER_NO;
		if (why_not && (*why_not = words_after_no(typed->str)))
			return ANSWER_NO;
	}
}

enum answer approval_ask(const char *call, const char *rule, const char *reason, char **why_not)
{
	auto_fd int keyboard = open_keyboard();

	if (keyboard < 0 || interrupt_count() > 0)
		return ANSWER_NONE;
	screen_release();
	show(call, rule, reason);
	return await_answer(keyboard, "Run it?", why_not ? &for_a_call : &yes_or_no, why_not);
}

enum answer approval_ask_about_plan(char **why_not)
{
	auto_fd int keyboard = open_keyboard();

	if (keyboard < 0 || interrupt_count() > 0)
		return ANSWER_NONE;
	screen_release();
	screen_print(stderr, "\n");
	return await_answer(keyboard, "Carry out this plan?", &yes_or_no, why_not);
}

enum answer approval_ask_to_keep(const char *put_back)
{
	auto_fd int keyboard = open_keyboard();

	if (keyboard < 0 || interrupt_count() > 0)
		return ANSWER_NONE;
	screen_release();
	screen_say(stderr,
	           YELLOW "This call changed a guarded file, which has been put back:" PLAIN " %s",
	           put_back);
	return await_answer(keyboard, "Keep the call's change after all?", &yes_or_no, NULL);
}

enum answer approval_ask_about_network(const json_t *params)
{
	auto_fd int keyboard = open_keyboard();
	bool may_last = json_array_size(meta_get(params, META_SCOPES)) > 2;

	if (keyboard < 0 || interrupt_count() > 0)
		return ANSWER_NONE;
	screen_release();
	screen_say(stderr, YELLOW "%s", json_as_text(meta_get(params, META_REASON)) ?: "");
	return await_answer(keyboard, "Allow it?", may_last ? &for_a_host : &for_a_signature, NULL);
}
