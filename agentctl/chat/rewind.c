/* Going back: in the files, in the conversation, or in both. */
#include "agentctl/chat/chat.h"
#include "agentctl/checkpoints.h"
#include "agentctl/terminal/screen.h"
#include "agentctl/terminal/table.h"
#include "common/meta.h"
#include "common/meta_acp.h"
#include "common/text.h"

enum {
	PROMPTS_SHOWN = 20
};

enum extent {
	FILES = 1 << 0,
	CONVERSATION = 1 << 1,
};

bool chat_diff(struct chat *chat, const char *argument, GError **error)
{
	if (*argument && !text_equal(argument, "all"))
		return failure(error, "/diff takes only the word all");

	g_autoptr(Toolbox) toolbox = toolbox_open(chat->cli, error);

	return toolbox && checkpoints_diff_latest(toolbox, conversation_id(chat->conversation),
	                                          *argument ? "conversation" : "turn", error);
}

/* Shows what the undo would change until the user agrees, and adds to `params` what they leave out.
 * False without an error if they decline. */
static bool confirm(struct chat *chat, Toolbox *toolbox, json_t *params, GError **error)
{
	json_t *except = json_array();

	json_object_set_new(params, "except", except);
	for (;;) {
		json_t *dry = json_copy(params);
		g_autoptr(GError) why = NULL;

		json_object_set_new(dry, "dry_run", json_true());

		json_auto_t *preview = checkpoints_rewind(toolbox, METHOD_UNDO, dry, &why);

		if (!preview && json_array_remove(except, json_array_size(except) - 1) < 0)
			return failure(error, "%s", why->message);
		if (!preview)
			screen_say(stderr, YELLOW "%s.", why->message);

		g_autofree char *answer = editor_ask(
			chat->editor, "Undo that? [y]es, [N]o, or a path to leave out: ");

		if (!answer || g_strv_contains(WORDS("", "n", "N", "no"), g_strstrip(answer))) {
			screen_say(stderr, DIM "Nothing was taken back.");
			return false;
		}
		if (g_strv_contains(WORDS("y", "Y", "yes"), answer))
			return true;
		json_array_append_new(except, json_from_text(answer));
	}
}

/* Takes `params`. False without an error if the user declines. Tells the model what the user has
 * `done`, unless that is null. */
static bool move_files(struct chat *chat, const char *method, json_t *params, const char *done,
                       GError **error)
{
	json_auto_t *owned = params;
	g_autoptr(Toolbox) toolbox = toolbox_open(chat->cli, error);

	if (!toolbox)
		return false;
	json_object_set_new(owned, "conversation",
	                    json_string(conversation_id(chat->conversation)));
	if (chat->interactive && text_equal(method, METHOD_UNDO) &&
	    !confirm(chat, toolbox, owned, error))
		return false;

	json_auto_t *result = checkpoints_rewind(toolbox, method, json_incref(owned), error);
	g_autofree char *note =
		g_strdup_printf("The user %s, which %s.", done ?: "",
	                        json_get_text(result, "changes") ?: "changed no file");

	return result && (!done || conversation_note(chat->conversation, note, error));
}

static bool move_one_turn(struct chat *chat, const char *method, const char *argument,
                          const char *done, GError **error)
{
	if (*argument && !text_equal(argument, "--force"))
		return failure(error, "this takes only --force; /rewind goes further back");
	return move_files(chat, method, json_pack("{s:b, s:b}", "turn", true, "force", *argument),
	                  done, error) ||
	       !*error;
}

bool chat_undo(struct chat *chat, const char *argument, GError **error)
{
	return move_one_turn(chat, METHOD_UNDO, argument, "undid your last turn that changed files",
	                     error);
}

bool chat_redo(struct chat *chat, const char *argument, GError **error)
{
	return move_one_turn(chat, METHOD_REDO, argument, "reversed the last undo", error);
}

/* The latest that has not been kept yet, so that doing it again goes further back. */
bool chat_keep(struct chat *chat, const char *argument G_GNUC_UNUSED, GError **error)
{
	g_autoptr(Toolbox) toolbox = toolbox_open(chat->cli, error);
	json_auto_t *calls =
		toolbox ? checkpoints_list(toolbox, conversation_id(chat->conversation), SIZE_MAX,
	                                   error)
			: NULL;

	for (size_t i = json_array_size(calls); i-- > 0;) {
		const json_t *call = json_array_get(calls, i);

		if (json_get_integer(call, "put_back_count") > 0 && !json_get_text(call, "kept_by"))
			return move_files(
				chat, METHOD_REDO,
				json_pack("{s:O}", "guarded", json_object_get(call, "call")),
				"kept what a guard had put back", error);
	}
	return calls && failure(error, "guards have put back nothing that could be kept");
}

/* agentd labels a call's turn CONVERSATION/NUMBER. 0 if the call no longer stands. */
static json_int_t standing_turn(const json_t *call)
{
	const char *slash = strrchr(json_get_text(call, "turn") ?: "", '/');

	return slash && !text_equal(json_get_text(call, "state"), "undone")
	               ? g_ascii_strtoll(slash + 1, NULL, 10)
	               : 0;
}

/* The first of the calls since that turn began, or null; and how many there are. */
static const char *first_call_since(const json_t *calls, json_int_t turn, size_t *count)
{
	const char *first = NULL;
	json_t *call;
	size_t i;

	*count = 0;
	json_array_foreach (calls, i, call)
		if (standing_turn(call) >= turn &&
		    (json_get_integer(call, "files_count") > 0 || json_get_text(call, "git"))) {
			first = first ?: json_get_text(call, "call");
			++*count;
		}
	return first;
}

static void list_prompts(const json_t *prompts, const json_t *calls)
{
	g_autoptr(Table) table = table_new();
	size_t all = json_array_size(prompts), count;

	for (size_t i = all - MIN(all, PROMPTS_SHOWN); i < all; i++) {
		const json_t *prompt = json_array_get(prompts, i);

		first_call_since(calls, json_get_integer(prompt, "turn"), &count);
		table_row(table);
		table_cell(table, BOLD "%zu", i + 1);
		table_cell(table, DIM "%zu change%s since", count, plural(count));
		table_cell(table, "%s", json_get_text(prompt, "text") ?: "");
	}
	table_print(table, CUT_CELLS);
}

static enum extent extent_named(const char *word)
{
	if (*word && g_str_has_prefix("files", word))
		return FILES;
	if (*word && g_str_has_prefix("conversation", word))
		return CONVERSATION;
	return *word && g_str_has_prefix("both", word) ? FILES | CONVERSATION : 0;
}

struct wishes {
	const char *number;
	enum extent extent;
	bool force;
};

static bool read_wishes(char **words, struct wishes *wishes, GError **error)
{
	for (; *words; words++)
		if (text_equal(*words, "--force"))
			wishes->force = true;
		else if (extent_named(*words))
			wishes->extent = extent_named(*words);
		else if (g_ascii_isdigit(**words) && !*wishes->number)
			wishes->number = *words;
		else if (**words)
			return failure(
				error,
				"write /rewind [NUMBER] [both|files|conversation] [--force]");
	return true;
}

/* The files go first, since they can be refused. */
static bool go_back(struct chat *chat, const json_t *prompt, const char *call,
                    const struct wishes *wishes, GError **error)
{
	bool forgets = wishes->extent & CONVERSATION, restores = wishes->extent & FILES;

	if (restores && !call)
		screen_say(stderr, DIM "No file has changed since then.");
	if (restores && call &&
	    !move_files(chat, METHOD_UNDO,
	                json_pack("{s:s, s:b}", "call", call, "force", wishes->force),
	                forgets ? NULL : "undid your changes since one of their earlier prompts",
	                error))
		return !*error;
	if (!forgets)
		return true;

	json_auto_t *result = conversation_request(
		chat->conversation, ACP_REWIND,
		json_pack("{s:O}", "turn", json_object_get(prompt, "turn")), error);

	if (!result)
		return false;
	screen_say(stderr, DIM "The conversation is back at that point.");
	chat->draft = g_strdup(json_get_text(prompt, "text"));
	return restores || !call ||
	       conversation_note(
		       chat->conversation,
		       "The user took back part of the conversation, but kept the changes that it made to files.",
		       error);
}

bool chat_rewind(struct chat *chat, const char *argument, GError **error)
{
	g_auto(GStrv) words = g_strsplit(argument, " ", -1);
	struct wishes wishes = { "" };
	json_auto_t *status =
		read_wishes(words, &wishes, error)
			? conversation_request(chat->conversation, ACP_STATUS, NULL, error)
			: NULL;
	g_autoptr(Toolbox) toolbox = status ? toolbox_open(chat->cli, error) : NULL;
	json_auto_t *calls =
		toolbox ? checkpoints_list(toolbox, conversation_id(chat->conversation), SIZE_MAX,
	                                   error)
			: NULL;
	const json_t *prompts = json_object_get(status, "prompts");

	if (!calls)
		return false;
	if (json_array_size(prompts) == 0)
		return failure(error, "there is no prompt to go back to");
	if (!*wishes.number)
		list_prompts(prompts, calls);

	size_t chosen = chat_choose(chat, wishes.number, "Go back to before which? ",
	                            json_array_size(prompts), error);

	if (!chosen)
		return !*error;

	const json_t *prompt = json_array_get(prompts, chosen - 1);
	const char *call =
		first_call_since(calls, json_get_integer(prompt, "turn"), &(size_t){ 0 });
	g_autofree char *answer =
		wishes.extent ? NULL
			      : editor_ask(chat->editor,
	                                   "Take back [b]oth, the [f]iles or the [c]onversation? ");

	wishes.extent = wishes.extent ?: extent_named(answer ?: "");
	if (wishes.extent)
		return go_back(chat, prompt, call, &wishes, error);
	screen_say(stderr, DIM "Nothing was taken back.");
	return true;
}
