#include "agentctl/conversation.h"

#include "agentctl/connect.h"
#include "agentctl/events.h"
#include "agentctl/interrupt.h"
#include "agentctl/stored.h"
#include "agentctl/terminal/approval.h"
#include "agentctl/terminal/screen.h"
#include "agentctl/terminal/transcript.h"
#include "common/meta.h"
#include "common/meta_acp.h"
#include "common/text.h"

struct Conversation {
	Link *link;
	json_t *session; /* its id */
	char *workspace;
	Transcript *transcript; /* null for a script */
	bool yes;
	bool cancelling;
	bool lost;
};

static const struct {
	const char *reason, *why;
} early_stops[] = {
	{ "cancelled", "the turn was cancelled" },
	{ "max_tokens", "the reply was cut off at a token limit; see model.max_tokens" },
	{ "max_turn_requests", "the turn was stopped before the model had finished" },
	{ "refusal", "the model refused to go on" },
};

/* Takes `event`, which may be null. */
static void emit(Conversation *conversation, json_t *event)
{
	if (event && conversation->transcript)
		transcript_add(conversation->transcript, event);
	else if (event)
		screen_print_json(event);
	json_decref(event);
}

static void on_update(void *conversation, json_t *params)
{
	emit(conversation, event_from_update(json_object_get(params, "update")));
}

static void on_notice(void *conversation, json_t *params)
{
	emit(conversation,
	     json_pack("{s:s, s:O*}", "type", "notice", "text", json_object_get(params, "text")));
}

/* A title is only a summary, so whatever it does not show whole goes below it. */
static char *describe_call(json_t *call)
{
	const char *title = json_get_text(call, "title") ?: "", *name;
	const char *subject = strchr(title, ' ') ?: " ";
	GString *text = g_string_new(title);
	json_t *value;

	json_object_foreach (json_object_get(call, "rawInput"), name, value) {
		if (text_equal(json_as_text(value), subject + 1))
			continue;
		g_string_append_printf(text, "\n%s: ", name);
		if (json_as_text(value))
			g_string_append(text, json_as_text(value));
		else
			json_append(text, value);
	}
	return g_string_free(text, false);
}

static enum answer decide(Conversation *conversation, json_t *params)
{
	g_autofree char *call = describe_call(json_object_get(params, "toolCall"));

	if (conversation->cancelling)
		return ANSWER_NONE;
	if (conversation->yes)
		return ANSWER_ONCE;
	if (!approval_possible())
		emit(conversation,
		     json_pack(
			     "{s:s, s:s}", "type", "notice", "text",
			     "A call needs approval, and there is no terminal to ask at; --yes would give it."));
	return approval_ask(call, json_as_text(meta_get(params, META_RULE)),
	                    json_as_text(meta_get(params, META_REASON)), true);
}

static bool cancel(void *context, json_int_t request G_GNUC_UNUSED)
{
	Conversation *conversation = context;

	conversation->cancelling = true;
	rpc_notify(conversation->link->rpc, "session/cancel",
	           json_pack("{s:O}", "sessionId", conversation->session));
	return true;
}

static void on_permission(void *owner, json_t *id, json_t *params)
{
	static const char *const options[] = {
		[ANSWER_NONE] = NULL,
		[ANSWER_NO] = "reject_once",
		[ANSWER_ONCE] = "allow_once",
		[ANSWER_ALWAYS] = "allow_always",
	};
	Conversation *conversation = owner;
	const char *option = options[decide(conversation, params)];

	/* Before the answer, or the turn would go on until it heard of the Ctrl-C. */
	if (interrupt_count() > 0)
		cancel(conversation, 0);
	rpc_reply(conversation->link->rpc, id,
	          json_pack("{s:{s:s, s:s*}, s:{s:s*}}", "outcome", "outcome",
	                    option ? "selected" : "cancelled", "optionId", option, "_meta",
	                    META_APPROVAL, conversation->yes ? "--yes" : NULL));
	emit(conversation,
	     json_pack("{s:s, s:O*, s:O*, s:s}", "type", "approval", "id",
	               json_object_get(json_object_get(params, "toolCall"), "toolCallId"), "rule",
	               meta_get(params, META_RULE), "answer", option ?: "none"));
}

static const struct rpc_method methods[] = {
	{ "session/update", .notification = on_update },
	{ "session/request_permission", .request = on_permission },
	{ ACP_NOTICE, .notification = on_notice },
	{ 0 },
};

/* `id` is null for a new conversation. agentd refuses one from another workspace. */
static bool enter(Conversation *conversation, const char *method, json_t *id, GError **error)
{
	json_t *params = json_pack("{s:O*, s:o, s:[]}", "sessionId", id, "cwd",
	                           json_from_text(conversation->workspace), "mcpServers");
	json_auto_t *result = link_call(conversation->link, method, params, NULL, error);

	if (!result)
		return false;
	conversation->session = json_incref(id ?: json_object_get(result, "sessionId"));
	return conversation->session || failure(error, "agentd gave the conversation no id");
}

static json_t *latest(Conversation *conversation, GError **error)
{
	json_auto_t *all = stored_list(conversation->link, conversation->workspace, error);

	if (all && json_array_size(all) == 0)
		failure(error, "no conversation is stored for %s", conversation->workspace);
	return json_incref(json_array_get(all, 0));
}

static bool resume(Conversation *conversation, const char *id, bool replay, GError **error)
{
	json_auto_t *stored =
		id ? stored_find(conversation->link, id, error) : latest(conversation, error);

	if (!stored || !enter(conversation, replay ? "session/load" : "session/resume",
	                      json_object_get(stored, "sessionId"), error))
		return false;
	if (replay)
		emit(conversation, json_pack("{s:s}", "type", "end"));
	return true;
}

Conversation *conversation_open(const struct cli *cli, enum audience audience, GError **error)
{
	static const struct rpc_service service = { methods };
	g_autoptr(Conversation) conversation = g_new0(Conversation, 1);

	conversation->yes = cli->yes;
	conversation->transcript = audience == FOR_A_SCRIPT ? NULL : transcript_new();
	if (!(conversation->link = connect_agent_link(cli, &service, conversation, error)) ||
	    !(conversation->workspace = choose_workspace(cli, conversation->link, error)))
		return NULL;

	bool entered = cli->resume_latest || cli->resume
	                       ? resume(conversation, cli->resume, audience == FOR_A_CHAT, error)
	                       : enter(conversation, "session/new", NULL, error);

	return entered ? g_steal_pointer(&conversation) : NULL;
}

void conversation_free(Conversation *conversation)
{
	g_clear_pointer(&conversation->link, link_free);
	g_clear_pointer(&conversation->transcript, transcript_free);
	json_decref(conversation->session);
	g_free(conversation->workspace);
	g_free(conversation);
}

const char *conversation_workspace(const Conversation *conversation)
{
	return conversation->workspace;
}

const char *conversation_id(const Conversation *conversation)
{
	return json_as_text(conversation->session);
}

bool conversation_note(Conversation *conversation, const char *text, GError **error)
{
	json_auto_t *result = link_call(conversation->link, ACP_NOTE,
	                                json_pack("{s:O, s:o}", "sessionId", conversation->session,
	                                          "text", json_from_text(text)),
	                                NULL, error);

	return result;
}

bool conversation_can_go_on(const Conversation *conversation)
{
	return !conversation->lost;
}

static void tick(void *context)
{
	Conversation *conversation = context;

	if (conversation->transcript)
		transcript_draw(conversation->transcript);
}

static bool check_stop_reason(const char *reason, GError **error)
{
	for (size_t i = 0; i < G_N_ELEMENTS(early_stops); i++)
		if (text_equal(reason, early_stops[i].reason))
			return failure(error, "%s", early_stops[i].why);
	return text_equal(reason, "end_turn") || failure(error, "the turn ended early: %s", reason);
}

/* Takes `prompt`, which may be null. */
static bool run_turn(Conversation *conversation, const char *method, json_t *prompt, GError **error)
{
	g_autoptr(GError) why = NULL;
	json_t *params =
		json_pack("{s:O, s:o*}", "sessionId", conversation->session, "prompt", prompt);

	conversation->cancelling = false;
	emit(conversation,
	     json_pack("{s:s, s:O, s:o}", "type", "begin", "conversation", conversation->session,
	               "workspace", json_from_text(conversation->workspace)));

	json_auto_t *result = link_call(conversation->link, method, params,
	                                &(struct waiting){ conversation, tick, cancel }, &why);
	const char *reason = json_get_text(result, "stopReason") ?: "error";

	emit(conversation, json_pack("{s:s, s:s, s:O*}", "type", "end", "stop_reason", reason,
	                             "usage", meta_get(result, ACP_META_USAGE)));
	if (result)
		return check_stop_reason(reason, error);
	conversation->lost = why->domain != RPC_ERROR || why->code == RPC_DISCONNECTED;
	return failure(error, "%s", why->message);
}

bool conversation_prompt(Conversation *conversation, const char *prompt, size_t length,
                         GError **error)
{
	return run_turn(
		conversation, "session/prompt",
		json_pack("[{s:s, s:o}]", "type", "text", "text", json_from_bytes(prompt, length)),
		error);
}

bool conversation_compact(Conversation *conversation, GError **error)
{
	return run_turn(conversation, ACP_COMPACT, NULL, error);
}
