#include "agentctl/chat/chat.h"

#include "agentctl/command.h"
#include "agentctl/interrupt.h"
#include "agentctl/terminal/screen.h"
#include "common/meta_acp.h"
#include "common/text.h"

static void greet(const struct chat *chat)
{
	json_auto_t *status = conversation_request(chat->conversation, ACP_STATUS, NULL, NULL);

	screen_say(stderr, BOLD "agentd " AGENTD_VERSION PLAIN DIM " · %s · %s · /help",
	           json_get_text(json_object_get(status, "model"), "name") ?: "the server's model",
	           conversation_workspace(chat->conversation));
}

/* What was typed during the last turn comes first, and is sent unasked only if that turn went well.
 */
static char *next_message(struct chat *chat, bool went_well)
{
	Steering *steering = conversation_steering(chat->conversation);
	const char *prompt = conversation_is_planning(chat->conversation) ? "plan> " : "> ";
	g_autofree char *given = g_steal_pointer(&chat->draft);
	char *kept = went_well && !given ? steering_next_message(steering) : NULL;

	chat->messages++;
	if (kept) {
		screen_say(stderr, "%s%s", prompt, kept);
		return kept;
	}

	g_autofree char *typed = steering_take_all(steering);
	g_autofree char *draft = g_strconcat(given ?: "", given && *typed ? "\n" : "", typed, NULL);

	/* Between turns, only a job gives agentd something to say. */
	if (chat->interactive && chat_has_jobs(chat))
		editor_wake_for(chat->editor, conversation_listen(chat->conversation));

	char *message = editor_read(chat->editor, prompt, draft);

	chat->draft = editor_take_unfinished(chat->editor);
	return message;
}

/* A person can try again after a failure, but a script's later lines may depend on this one. */
static bool converse(struct chat *chat, GError **error)
{
	for (bool went_well = true; !chat->over;) {
		g_autoptr(GError) why = NULL;
		g_autofree char *message = next_message(chat, went_well);

		if (!message && (interrupt_count() > 0 || chat_may_leave(chat)))
			break;
		if (message && text_is_blank(message))
			continue;
		went_well = !message || chat_handle(chat, message, &why);
		if (!went_well &&
		    (!chat->interactive || !conversation_can_go_on(chat->conversation)))
			return failure(error, "%s", why->message);
		if (!went_well && interrupt_count() == 0)
			screen_say(stderr, RED "Error:" PLAIN " %s", why->message);
		chat->over |= !interrupt_forgive();
		if (chat->interactive && !chat->over)
			screen_print(stderr, "\n");
	}
	return true;
}

static bool run(struct cli *cli, GError **error)
{
	struct chat chat = { cli, .interactive = isatty(STDIN_FILENO) };

	chat.conversation =
		conversation_open(cli, chat.interactive ? FOR_A_CHAT : FOR_A_PERSON, error);
	if (!chat.conversation)
		return false;
	if (chat.interactive)
		greet(&chat);

	g_autoptr(Editor) editor = editor_new(cli->config->state_dir, chat_complete, &chat);

	chat.editor = editor;

	bool done = converse(&chat, error);

	conversation_free(chat.conversation);
	g_free(chat.model);
	g_free(chat.draft);
	return done;
}

const struct command chat_command = {
	.name = "chat",
	.summary = "Talk with the agent; this is the default",
	.resumes = true,
	.run = run,
};
