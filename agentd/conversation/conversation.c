#include "agentd/conversation/conversation.h"

#include "common/text.h"

static Conversation *connect_parts(const Settings *settings, struct caller *caller, const char *cwd,
                                   GError **error)
{
	g_autoptr(Conversation) conversation = g_new(Conversation, 1);
	g_auto(GStrv) workers = settings_workers(settings);

	*conversation = (Conversation){ settings, caller, model_new(settings, caller, error),
		                        .visited = json_object() };
	if (conversation->model)
		conversation->toolbox =
			toolbox_open(caller->worker ? (char **)WORDS(caller->worker) : workers, cwd,
		                     caller, error);
	return conversation->toolbox ? g_steal_pointer(&conversation) : NULL;
}

Conversation *conversation_create(const Settings *settings, Store *store, struct caller *caller,
                                  const char *cwd, GError **error)
{
	g_autoptr(Conversation) conversation = connect_parts(settings, caller, cwd, error);

	if (!conversation)
		return NULL;

	Record *record = record_create(store, caller->session, caller->uid, cwd,
	                               conversation->toolbox->workspace, error);

	conversation->history = record ? history_open(record, error) : NULL;
	return conversation->history ? g_steal_pointer(&conversation) : NULL;
}

Conversation *conversation_resume(const Settings *settings, Record *taken, struct caller *caller,
                                  const char *cwd, GError **error)
{
	g_autoptr(Record) record = taken;
	const char *workspace = record_workspace(record);
	g_autoptr(Conversation) conversation =
		connect_parts(settings, caller, cwd ?: workspace, error);

	if (!conversation)
		return NULL;
	if (!text_equal(conversation->toolbox->workspace, workspace)) {
		failure(error, "that conversation belongs to the workspace %s", workspace);
		return NULL;
	}
	conversation->history = history_open(g_steal_pointer(&record), error);
	if (!conversation->history)
		return NULL;
	conversation->toolbox->read_only = conversation->history->planning;
	return g_steal_pointer(&conversation);
}

void conversation_free(Conversation *conversation)
{
	g_clear_pointer(&conversation->history, history_free);
	g_clear_pointer(&conversation->toolbox, toolbox_free);
	g_clear_pointer(&conversation->model, model_free);
	json_decref(conversation->visited);
	g_free(conversation);
}

static void add_usage(struct usage *sum, const struct usage *more)
{
	sum->input += more->input;
	sum->cached += more->cached;
	sum->output += more->output;
}

struct turn conversation_turn(const Conversation *conversation)
{
	return (struct turn){ conversation->caller->uid, conversation->caller->session,
		              conversation->history->turns,
		              model_profile(conversation->model)->name ?: "" };
}

bool conversation_may_spend(const Conversation *conversation, GError **error)
{
	return ledger_allows(record_ledger(conversation->history->record),
	                     conversation->caller->uid,
	                     conversation->settings->config->agent.tokens_per_day, error);
}

Reply *conversation_ask(Conversation *conversation, const struct request *request, GError **error)
{
	g_autoptr(Reply) reply = conversation_may_spend(conversation, error)
	                                 ? model_ask(conversation->model, request, error)
	                                 : NULL;
	struct turn turn = conversation_turn(conversation);

	if (!reply)
		return NULL;
	add_usage(&conversation->spent, &reply->usage);
	add_usage(&conversation->total, &reply->usage);
	if (!ledger_add(record_ledger(conversation->history->record), &turn, &reply->usage, error))
		return NULL;
	if (reply->stop != STOP_CONTEXT_FULL)
		return g_steal_pointer(&reply);
	model_failure(error, MODEL_TOO_LONG, "the model's context window is full");
	return NULL;
}
