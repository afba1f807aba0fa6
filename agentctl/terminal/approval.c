#include "agentctl/terminal/approval.h"

#include <fcntl.h>
#include <termios.h>

#include "agentctl/interrupt.h"
#include "agentctl/terminal/screen.h"
#include "common/files.h"
#include "common/scope.h"
#include "common/text.h"

#define GUTTER YELLOW "│" PLAIN " "

enum {
	ROWS_AT_A_GLANCE = 10
};

static const struct {
	const char *word;
	enum answer answer;
} answers[] = {
	{ "y", ANSWER_ONCE },        { "yes", ANSWER_ONCE }, { "a", ANSWER_ALWAYS },
	{ "always", ANSWER_ALWAYS }, { "n", ANSWER_NO },     { "no", ANSWER_NO },
	{ "", ANSWER_NO },
};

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

static enum answer await_answer(int keyboard, const char *question, bool offer_always,
                                char **why_not)
{
	screen_ring();
	for (;;) {
		g_autoptr(GString) typed = g_string_new(NULL);

		tcflush(keyboard, TCIFLUSH); /* what was typed ahead answers nothing */
		if (why_not)
			screen_say(stderr, DIM "To tell the model why not, answer: no, REASON");
		screen_print(stderr, BOLD "%s" PLAIN " [y]es, %s[N]o: ", question,
		             offer_always ? "[a]lways in this conversation, " : "");
		if (!wait_readable(keyboard, FOREVER) || read_some(keyboard, typed, 4096) <= 0) {
			screen_print(stderr, "\n");
			return interrupt_count() > 0 ? ANSWER_NONE : ANSWER_NO;
		}
		g_strstrip(typed->str);
		for (size_t i = 0; i < G_N_ELEMENTS(answers); i++)
			if (g_ascii_strcasecmp(typed->str, answers[i].word) == 0 &&
			    (offer_always || answers[i].answer != ANSWER_ALWAYS))
				return answers[i].answer;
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
	return await_answer(keyboard, "Run it?", why_not != NULL, why_not);
}

enum answer approval_ask_about_plan(char **why_not)
{
	auto_fd int keyboard = open_keyboard();

	if (keyboard < 0 || interrupt_count() > 0)
		return ANSWER_NONE;
	screen_release();
	screen_print(stderr, "\n");
	return await_answer(keyboard, "Carry out this plan?", false, why_not);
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
	return await_answer(keyboard, "Keep the call's change after all?", false, NULL);
}
