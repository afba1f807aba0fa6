#include "agentctl/checkpoints.h"
#include "agentctl/command.h"
#include "agentctl/conversation.h"
#include "agentctl/interrupt.h"
#include "agentctl/terminal/editor.h"
#include "agentctl/terminal/screen.h"
#include "agentctl/terminal/table.h"
#include "agentctl/toolbox.h"
#include "common/meta.h"
#include "common/scope.h"
#include "common/text.h"

struct chat {
	struct cli *cli;
	Conversation *conversation;
	bool over;
};

static bool show_help(struct chat *chat, GError **error);

static bool start_afresh(struct chat *chat, GError **error)
{
	chat->cli->resume_latest = false;
	g_clear_pointer(&chat->cli->resume, g_free);

	Conversation *fresh = conversation_open(chat->cli, FOR_A_CHAT, error);

	if (!fresh)
		return false;
	conversation_free(chat->conversation);
	chat->conversation = fresh;
	screen_say(stderr, DIM "This is a new conversation.");
	return true;
}

static bool compact(struct chat *chat, GError **error)
{
	return conversation_compact(chat->conversation, error);
}

static bool show_tasks(struct chat *chat, GError **error)
{
	g_autoptr(Toolbox) toolbox = toolbox_open(chat->cli, error);
	json_auto_t *arguments = json_object();
	json_auto_t *result = toolbox ? toolbox_call(toolbox, "task_list", arguments, error) : NULL;

	toolbox_print(result);
	return result;
}

static bool show_diff(struct chat *chat, GError **error)
{
	g_autoptr(Toolbox) toolbox = toolbox_open(chat->cli, error);

	return toolbox &&
	       checkpoints_diff_latest(toolbox, conversation_id(chat->conversation), "turn", error);
}

static bool rewind_turn(struct chat *chat, const char *method, const char *done, GError **error)
{
	g_autoptr(Toolbox) toolbox = toolbox_open(chat->cli, error);

	if (!toolbox)
		return false;

	json_auto_t *result =
		checkpoints_rewind(toolbox, method,
	                           json_pack("{s:s, s:b}", "conversation",
	                                     conversation_id(chat->conversation), "turn", true),
	                           error);
	g_autofree char *note =
		g_strdup_printf("The user %s, which %s.", done,
	                        json_get_text(result, "changes") ?: "changed no file");

	return result && conversation_note(chat->conversation, note, error);
}

static bool undo(struct chat *chat, GError **error)
{
	return rewind_turn(chat, METHOD_UNDO, "undid your last turn that changed files", error);
}

static bool redo(struct chat *chat, GError **error)
{
	return rewind_turn(chat, METHOD_REDO, "reversed the last undo", error);
}

static bool quit(struct chat *chat, GError **error G_GNUC_UNUSED)
{
	chat->over = true;
	return true;
}

static const struct {
	const char *name, *help;
	bool (*run)(struct chat *chat, GError **error); /* null for a key */
} controls[] = {
	{ "/help", "Show this list", show_help },
	{ "/new", "Start a new conversation, in a new jail", start_afresh },
	{ "/compact", "Have the model summarise the conversation, to free its context", compact },
	{ "/tasks", "List the workspace's tasks", show_tasks },
	{ "/diff", "Show what the last turn changed", show_diff },
	{ "/undo", "Take that back, and tell the model", undo },
	{ "/redo", "Reverse the last /undo", redo },
	{ "/quit", "Leave; so does Ctrl-D", quit },
	{ "Ctrl-C", "Stop the turn and keep the conversation" },
	{ "Alt-Enter", "Begin another line" },
	{ "Up, Ctrl-R", "Recall or search earlier messages" },
};

static bool show_help(struct chat *chat G_GNUC_UNUSED, GError **error G_GNUC_UNUSED)
{
	g_autoptr(Table) table = table_new();

	for (size_t i = 0; i < G_N_ELEMENTS(controls); i++) {
		table_row(table);
		table_cell(table, BOLD "%s", controls[i].name);
		table_cell(table, "%s", controls[i].help);
	}
	table_print(table, WRAP_CELLS);
	return true;
}

static bool handle(struct chat *chat, const char *message, GError **error)
{
	/* A message may well begin with a path, so only a lone word counts as a command. */
	if (!g_regex_match_simple("^/[a-z]*$", message, 0, 0))
		return conversation_prompt(chat->conversation, message, strlen(message), error);
	for (size_t i = 0; i < G_N_ELEMENTS(controls); i++)
		if (text_equal(message, controls[i].name))
			return controls[i].run(chat, error);
	return failure(error, "there is no %s; /help lists the commands", message);
}

static void greet(const struct chat *chat)
{
	const Config *config = chat->cli->config;
	bool scripted = text_equal(config->model.provider, "script");

	screen_say(stderr, BOLD "agentd " AGENTD_VERSION PLAIN DIM " · %s · %s · /help",
	           chat->cli->socket
	                   ?: scripted ? "a scripted model"
	                               : config->model.name ?: DEFAULT_CLAUDE_MODEL,
	           conversation_workspace(chat->conversation));
}

/* A person can try again after a failure, but a script's later lines may depend on this one. */
static bool converse(struct chat *chat, bool interactive, GError **error)
{
	g_autoptr(Editor) editor = editor_new(chat->cli->config->state_dir);

	while (!chat->over) {
		g_autoptr(GError) why = NULL;
		g_autofree char *message = editor_read(editor);

		if (!message)
			break;
		if (text_is_blank(message))
			continue;
		if (!handle(chat, message, &why)) {
			if (!interactive || !conversation_can_go_on(chat->conversation))
				return failure(error, "%s", why->message);
			if (interrupt_count() == 0)
				screen_say(stderr, RED "Error:" PLAIN " %s", why->message);
		}
		chat->over |= !interrupt_forgive();
		if (interactive && !chat->over)
			screen_print(stderr, "\n");
	}
	return true;
}

static bool run(struct cli *cli, GError **error)
{
	bool interactive = isatty(STDIN_FILENO);
	struct chat chat = { cli, conversation_open(cli, interactive ? FOR_A_CHAT : FOR_A_PERSON,
		                                    error) };

	if (!chat.conversation)
		return false;
	if (interactive)
		greet(&chat);

	bool done = converse(&chat, interactive, error);

	conversation_free(chat.conversation);
	return done;
}

const struct command chat_command = {
	.name = "chat",
	.summary = "Talk with the agent; this is the default",
	.resumes = true,
	.run = run,
};
