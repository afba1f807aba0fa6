#include "agentctl/command.h"
#include "agentctl/conversation.h"
#include "agentctl/interrupt.h"
#include "agentctl/terminal/screen.h"
#include "common/files.h"
#include "common/scope.h"
#include "common/text.h"

enum {
	INPUT_LIMIT = 2 << 20, /* more than any model reads */
	QUIET_WAIT_MS = 3000,
};

static gboolean json;

static bool append_input(GString *prompt, GError **error)
{
	g_autoptr(GString) input = g_string_new(NULL);
	ssize_t got = 1;

	/* A caller that leaves stdin open by accident should learn why nothing happens. */
	if (!wait_readable(STDIN_FILENO, QUIET_WAIT_MS) && interrupt_count() == 0)
		report("waiting for the end of standard input; </dev/null skips it");
	while (got > 0 && input->len <= INPUT_LIMIT && wait_readable(STDIN_FILENO, FOREVER))
		got = read_some(STDIN_FILENO, input, 64 << 10);
	if (got < 0)
		return failure_errno(error, "cannot read standard input");
	if (input->len > INPUT_LIMIT)
		return failure(error,
		               "standard input is over %d MiB; put it in the workspace instead",
		               INPUT_LIMIT >> 20);
	if (prompt->len > 0 && input->len > 0)
		g_string_append(prompt, "\n\n");
	g_string_append_len(prompt, input->str, input->len);
	return interrupt_count() == 0 || failure(error, "interrupted");
}

static bool ask(struct cli *cli, GError **error)
{
	g_autofree char *words = g_strjoinv(" ", cli->operands);
	g_autoptr(GString) prompt = g_string_new(words);

	if (!isatty(STDIN_FILENO) && !append_input(prompt, error))
		return false;
	if (text_is_blank(prompt->str))
		return misuse(error, "ask needs a prompt, as an argument or on standard input");

	g_autoptr(Conversation) conversation =
		conversation_open(cli, json ? FOR_A_SCRIPT : FOR_A_PERSON, error);

	return conversation && conversation_prompt(conversation, prompt->str, prompt->len, error);
}

static bool run(struct cli *cli, GError **error)
{
	if (ask(cli, error))
		return true;
	if (json) {
		json_auto_t *event = json_pack("{s:s, s:o}", "type", "error", "text",
		                               json_from_text((*error)->message));

		screen_print_json(event);
	}
	return false;
}

const struct command ask_command = {
	.name = "ask",
	.operands = "PROMPT",
	.summary = "Run one turn; piped input joins the prompt",
	.flags = JSON_FLAG(&json, "Print one event a line, as JSON"),
	.resumes = true,
	.run = run,
};
