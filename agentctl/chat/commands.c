#include "agentctl/chat/chat.h"
#include "agentctl/connect.h"
#include "agentctl/stored.h"
#include "agentctl/terminal/screen.h"
#include "agentctl/terminal/table.h"
#include "agentctl/terminal/wording.h"
#include "agentctl/toolbox.h"
#include "common/meta_acp.h"
#include "common/text.h"

enum {
	CONVERSATIONS_SHOWN = 20,
	MODELS_SHOWN = 40,
};

size_t chat_choose(struct chat *chat, const char *given, const char *question, size_t count,
                   GError **error)
{
	g_autofree char *typed = *given ? g_strdup(given) : editor_ask(chat->editor, question);
	guint64 number = 0;

	if (typed && *g_strstrip(typed) &&
	    !g_ascii_string_to_unsigned(typed, 10, 1, count, &number, NULL))
		failure(error, "'%s' is not a number from 1 to %zu", typed, count);
	return number;
}

static json_int_t count_lingering(const json_t *status)
{
	return json_get_integer(json_object_get(status, "activity"), "lingering");
}

static void print_jobs(const json_t *status)
{
	const json_t *jobs = json_object_get(json_object_get(status, "activity"), "jobs");
	json_int_t others = count_lingering(status) - (json_int_t)json_array_size(jobs);
	g_autoptr(Table) table = table_new();
	json_t *job;
	size_t i;

	json_array_foreach (jobs, i, job) {
		table_row(table);
		table_cell(table, BOLD "%lld", json_get_integer(job, "id"));
		table_cell(table, "%s", json_get_text(job, "title") ?: "");
	}
	table_print(table, CUT_CELLS);
	if (others > 0)
		screen_say(
			stdout,
			"Processes from %lld command%s are in the background, with no number. They end when you leave, or the agent can kill them.",
			others, plural(others));
}

bool chat_has_jobs(const struct chat *chat)
{
	json_auto_t *status = conversation_request(chat->conversation, ACP_STATUS, NULL, NULL);

	return count_lingering(status) > 0;
}

bool chat_may_leave(struct chat *chat)
{
	if (!chat->interactive || (chat->warned_at && chat->warned_at + 1 == chat->messages))
		return true;

	json_auto_t *status = conversation_request(chat->conversation, ACP_STATUS, NULL, NULL);

	if (count_lingering(status) == 0)
		return true;
	print_jobs(status);
	screen_say(stderr, YELLOW
	           "Leaving this conversation ends what is still running. Do that again to go on.");
	chat->warned_at = chat->messages;
	return false;
}

static bool show_jobs(struct chat *chat, const char *argument, GError **error)
{
	guint64 id = 0;
	bool stops = g_str_has_prefix(argument, "stop ");

	if (*argument && !g_ascii_string_to_unsigned(argument + (stops ? strlen("stop ") : 0), 10,
	                                             1, INT32_MAX, &id, NULL))
		return failure(error, "write /jobs, /jobs NUMBER, or /jobs stop NUMBER");

	json_auto_t *result =
		id ? conversation_call(chat->conversation, stops ? "job_stop" : "job_output",
	                               json_pack("{s:i}", "id", (int)id), error)
		   : conversation_request(chat->conversation, ACP_STATUS, NULL, error);

	if (result && id && !stops && !json_is_true(json_object_get(result, "isError")))
		toolbox_print(result);
	else if (result && !id && count_lingering(result) == 0)
		screen_say(stdout, "No job is running.");
	else if (!id)
		print_jobs(result);
	return result;
}

static bool use_model(Conversation *conversation, const char *name, GError **error)
{
	json_auto_t *result = conversation_request(
		conversation, ACP_MODEL, json_pack("{s:o}", "name", json_from_text(name)), error);

	return result;
}

/* `id` is null for a new one. */
static bool switch_conversation(struct chat *chat, const char *id, GError **error)
{
	chat->cli->resume_latest = false;
	g_free(chat->cli->resume);
	chat->cli->resume = g_strdup(id);

	g_autoptr(Conversation) next =
		conversation_open(chat->cli, chat->interactive ? FOR_A_CHAT : FOR_A_PERSON, error);

	if (!next || (chat->model && !use_model(next, chat->model, error)))
		return false;
	conversation_free(chat->conversation);
	chat->conversation = g_steal_pointer(&next);
	return true;
}

static bool begin_anew(struct chat *chat, bool clears, GError **error)
{
	if (!chat_may_leave(chat))
		return true;
	if (!switch_conversation(chat, NULL, error))
		return false;
	if (clears)
		screen_clear();
	screen_say(stderr, DIM "This is a new conversation.");
	return true;
}

static bool start_new(struct chat *chat, const char *argument G_GNUC_UNUSED, GError **error)
{
	return begin_anew(chat, false, error);
}

static bool clear(struct chat *chat, const char *argument G_GNUC_UNUSED, GError **error)
{
	return begin_anew(chat, true, error);
}

static bool resume(struct chat *chat, const char *argument, GError **error)
{
	if (!chat_may_leave(chat))
		return true;
	if (*argument)
		return switch_conversation(chat, argument, error);

	g_autoptr(Link) agent = connect_agent_link(chat->cli, NULL, NULL, error);
	json_auto_t *all =
		agent ? stored_list(agent, conversation_workspace(chat->conversation), error)
		      : NULL;
	g_autoptr(GPtrArray) ids = g_ptr_array_new();
	g_autoptr(Table) table = table_new();
	json_t *stored;
	size_t i;

	json_array_foreach (all, i, stored) {
		const char *id = json_get_text(stored, "sessionId");
		g_autofree char *updated = local_time_text(json_get_text(stored, "updatedAt"));

		if (ids->len == CONVERSATIONS_SHOWN ||
		    text_equal(id, conversation_id(chat->conversation)))
			continue;
		g_ptr_array_add(ids, (char *)id);
		table_row(table);
		table_cell(table, BOLD "%u", ids->len);
		table_cell(table, DIM "%s", updated);
		table_cell(table, "%s", json_get_text(stored, "title") ?: "");
	}
	if (ids->len == 0)
		return all && failure(error, "no other conversation is stored for this workspace");
	table_print(table, CUT_CELLS);

	size_t chosen = chat_choose(chat, "", "Resume which? ", ids->len, error);

	return chosen ? switch_conversation(chat, ids->pdata[chosen - 1], error) : !*error;
}

static bool choose_model(struct chat *chat, const char *argument, GError **error)
{
	if (*argument) {
		if (!use_model(chat->conversation, argument, error))
			return false;
		g_free(chat->model);
		chat->model = g_strdup(argument);
		screen_say(stderr, DIM "The model is now %s.", argument);
		return true;
	}

	json_auto_t *result = conversation_request(chat->conversation, ACP_MODEL, NULL, error);
	const json_t *names = json_object_get(result, "models");
	size_t count = MIN(json_array_size(names), MODELS_SHOWN);

	if (count == 0)
		return result && failure(error, "the server lists no models; write /model NAME");
	for (size_t i = 0; i < count; i++)
		screen_print(stdout, BOLD "%2zu" PLAIN "  %s\n", i + 1,
		             json_as_text(json_array_get(names, i)) ?: "");
	if (count < json_array_size(names))
		screen_say(stdout, DIM "and %zu more, which /model NAME takes",
		           json_array_size(names) - count);

	size_t chosen = chat_choose(chat, "", "Use which? ", count, error);
	const char *name = chosen ? json_as_text(json_array_get(names, chosen - 1)) : NULL;

	return name && *name ? choose_model(chat, name, error) : !*error;
}

static void G_GNUC_PRINTF(3, 4) add_fact(Table *table, const char *name, const char *format, ...)
{
	g_autofree char *text = FORMAT_ARGUMENTS(format);

	table_row(table);
	table_cell(table, BOLD "%s", name);
	table_cell(table, "%s", text);
}

static bool show_status(struct chat *chat, const char *argument G_GNUC_UNUSED, GError **error)
{
	json_auto_t *status = conversation_request(chat->conversation, ACP_STATUS,
	                                           json_pack("{s:b}", "lookUp", true), error);
	const json_t *model = json_object_get(status, "model"),
		     *jail = json_object_get(status, "jail");
	const json_t *usage = json_object_get(status, "usage");
	const char *url = json_get_text(model, "url");
	g_autoptr(Table) table = table_new();

	if (!status)
		return false;
	add_fact(table, "model", "%s%s%s", json_get_text(model, "name") ?: "not chosen",
	         url ? " at " : "", url ?: "");
	add_fact(table, "context", "%lld of %lld tokens%s", json_get_integer(status, "used"),
	         json_get_integer(model, "window"),
	         json_is_true(json_object_get(model, "assumed"))
	                 ? ", assumed; see model.context_tokens"
	                 : "");
	add_fact(table, "tokens", "%lld in (%lld cached), %lld out",
	         json_get_integer(usage, "input"), json_get_integer(usage, "cached"),
	         json_get_integer(usage, "output"));
	add_fact(table, "jail", "%s%s. %s", json_get_text(jail, "isolation") ?: "",
	         conversation_is_planning(chat->conversation) ? ", in plan mode" : "",
	         json_get_text(jail, "description") ?: "");
	add_fact(table, "jobs", "%lld running", count_lingering(status));
	add_fact(table, "conversation", "%s", conversation_id(chat->conversation));
	table_print(table, WRAP_CELLS);
	return true;
}

static bool plan(struct chat *chat, const char *argument, GError **error)
{
	bool on = *argument || !conversation_is_planning(chat->conversation);
	json_auto_t *status = conversation_request(chat->conversation, ACP_STATUS, NULL, error);

	if (!status || !conversation_set_planning(chat->conversation, on, error))
		return false;
	screen_say(stderr, DIM "%s",
	           on ? "The workspace is read-only until you accept a plan, or type /plan again."
	              : "Plan mode is off.");
	if (on && count_lingering(status) > 0)
		screen_say(stderr,
		           YELLOW "What is running already can still write there; see /jobs.");
	return !*argument || chat_send(chat, argument, error);
}

static bool compact(struct chat *chat, const char *argument, GError **error)
{
	return conversation_compact(chat->conversation, *argument ? argument : NULL, error);
}

static bool show_tasks(struct chat *chat, const char *argument G_GNUC_UNUSED, GError **error)
{
	g_autoptr(Toolbox) toolbox = toolbox_open(chat->cli, error);
	json_auto_t *arguments = json_object();
	json_auto_t *result = toolbox ? toolbox_call(toolbox, "task_list", arguments, error) : NULL;

	toolbox_print(result);
	return result;
}

static bool quit(struct chat *chat, const char *argument G_GNUC_UNUSED,
                 GError **error G_GNUC_UNUSED)
{
	chat->over = chat_may_leave(chat);
	return true;
}

static chat_handler show_help;

static const struct control {
	const char *name;
	const char *operands; /* null if it takes none */
	const char *help;
	chat_handler *run; /* null for a key */
} controls[] = {
	{ "/help", NULL, "Show this list", show_help },
	{ "/status", NULL, "Show the model, the jail, and the tokens so far", show_status },
	{ "/model", "[NAME]", "Change the model", choose_model },
	{ "/plan", "[TASK]", "Keep the workspace read-only until you accept a plan", plan },
	{ "/diff", "[all]", "Show what the last turn changed, or all of them", chat_diff },
	{ "/undo", "[--force]", "Take the last turn's changes back, and tell the model",
	  chat_undo },
	{ "/redo", "[--force]", "Reverse the last /undo", chat_redo },
	{ "/keep", NULL, "Keep what a guard last put back; so does Ctrl-G", chat_keep },
	{ "/rewind", "[N]", "Go back to a prompt; add files, conversation or both", chat_rewind },
	{ "/compact", "[FOCUS]", "Have the model summarise, to free its context", compact },
	{ "/tasks", NULL, "List the workspace's tasks", show_tasks },
	{ "/jobs", "[[stop] N]", "List the running jobs; read or stop one", show_jobs },
	{ "/allow", "[HOST]", "Let commands reach a host; also always HOST, forget HOST",
	  chat_allow },
	{ "/publish", "[PORT]", "Show a server in the jail on your localhost", chat_publish },
	{ "/resume", "[ID]", "Go on with a stored conversation", resume },
	{ "/new", NULL, "Start a new conversation, in a new jail", start_new },
	{ "/clear", NULL, "The same, on a clear screen", clear },
	{ "/quit", NULL, "Leave; so does Ctrl-D", quit },
	{ "@PATH", NULL, "Attach a file or an image" },
	{ "!COMMAND", NULL, "Run it in the jail; the model sees the output" },
	{ "Tab", NULL, "Complete a command or an @path" },
	{ "Esc, Ctrl-C", NULL, "Stop the turn; or type meanwhile, to steer it" },
	{ "Alt-Enter", NULL, "Begin another line" },
	{ "Up, Ctrl-R", NULL, "Recall or search earlier messages" },
};

static bool show_help(struct chat *chat G_GNUC_UNUSED, const char *argument G_GNUC_UNUSED,
                      GError **error G_GNUC_UNUSED)
{
	g_autoptr(Table) table = table_new();

	for (size_t i = 0; i < G_N_ELEMENTS(controls); i++) {
		table_row(table);
		table_cell(table, BOLD "%s" PLAIN " %s", controls[i].name,
		           controls[i].operands ?: "");
		table_cell(table, "%s", controls[i].help);
	}
	table_print(table, WRAP_CELLS);
	return true;
}

bool chat_handle(struct chat *chat, const char *message, GError **error)
{
	size_t length = strcspn(message, " \t\n");
	g_autofree char *word = g_strndup(message, length),
			*argument = g_strstrip(g_strdup(message + length));

	if (*message == '!')
		return chat_run(chat, message + 1, error);
	for (const struct control *control = controls; control->run; control++)
		if (text_equal(word, control->name))
			return *argument && !control->operands
			               ? failure(error, "%s takes nothing after it", word)
			               : control->run(chat, argument, error);
	/* A message may well begin with a path. */
	if (!g_regex_match_simple("^/[a-z]*$", word, G_REGEX_RAW, 0) ||
	    (*argument && g_file_test(word, G_FILE_TEST_EXISTS)))
		return chat_send(chat, message, error);
	return failure(error, "there is no %s; /help lists the commands", word);
}

char **chat_complete(void *context, const char *text, size_t *start)
{
	const char *word = strchr(text, '\0');

	while (word > text && (!g_ascii_isspace(word[-1]) || (word - 1 > text && word[-2] == '\\')))
		word--;
	*start = word - text;
	if (*word == '@')
		return chat_complete_path(context, word);
	if (*word != '/' || word > text)
		return NULL;

	GPtrArray *names = g_ptr_array_new();

	for (const struct control *control = controls; control->run; control++)
		if (g_str_has_prefix(control->name, word))
			g_ptr_array_add(names,
			                g_strconcat(control->name, "\t", control->help, NULL));
	g_ptr_array_add(names, NULL);
	return (char **)g_ptr_array_free(names, false);
}
