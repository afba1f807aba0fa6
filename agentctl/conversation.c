#include "agentctl/conversation.h"

#include "agentctl/meta_acp.h"
#include "agentctl/reach.h"
#include "agentctl/terminal/approval.h"
#include "agentctl/terminal/screen.h"
#include "agentctl/terminal/transcript.h"
#include "common/files.h"
#include "common/meta.h"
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
	{ "max_turn_requests", "the turn reached its limit of steps" },
	{ "refusal", "the model refused to go on" },
};

/* Takes `details`. */
static void emit(Conversation *conversation, const char *type, json_t *details)
{
	json_auto_t *event = json_pack("{s:s}", "type", type);

	json_object_update_new(event, details);
	if (conversation->transcript)
		transcript_add(conversation->transcript, event);
	else
		screen_print_json(event);
}

static json_t *chunk_details(json_t *update)
{
	return json_pack("{s:O*}", "text",
	                 json_object_get(json_object_get(update, "content"), "text"));
}

static void on_text(Conversation *conversation, json_t *update)
{
	emit(conversation, "text", chunk_details(update));
}

static void on_thought(Conversation *conversation, json_t *update)
{
	emit(conversation, "thought", chunk_details(update));
}

static void on_call(Conversation *conversation, json_t *update)
{
	emit(conversation, "call",
	     json_pack("{s:O*, s:O*, s:O*, s:O*, s:O*}", "id",
	               json_object_get(update, "toolCallId"), "tool",
	               meta_get(update, ACP_META_TOOL), "title", json_object_get(update, "title"),
	               "kind", json_object_get(update, "kind"), "arguments",
	               json_object_get(update, "rawInput")));
}

static json_t *result_details(json_t *update, const char *usual_outcome)
{
	g_autoptr(GString) text = g_string_new(NULL);
	json_t *diffs = json_array(), *item;
	size_t i;

	json_array_foreach (json_object_get(update, "content"), i, item)
		if (text_equal(json_get_text(item, "type"), "diff"))
			json_array_append_new(diffs,
			                      json_pack("{s:s?, s:s?, s:s?}", "path",
			                                json_get_text(item, "path"), "old_text",
			                                json_get_text(item, "oldText"), "new_text",
			                                json_get_text(item, "newText")));
		else
			g_string_append(text,
			                json_get_text(json_object_get(item, "content"), "text")
			                        ?: "");
	return json_pack("{s:O*, s:s, s:O*, s:s, s:o}", "id", json_object_get(update, "toolCallId"),
	                 "outcome", json_as_text(meta_get(update, META_OUTCOME)) ?: usual_outcome,
	                 "call", meta_get(update, META_CALL), "text", text->str, "diffs", diffs);
}

static void on_call_update(Conversation *conversation, json_t *update)
{
	const char *status = json_get_text(update, "status");
	json_t *id = json_object_get(update, "toolCallId");
	json_t *output = meta_get(update, ACP_META_OUTPUT);

	if (text_equal(status, "completed"))
		emit(conversation, "result", result_details(update, "ok"));
	else if (text_equal(status, "failed"))
		emit(conversation, "result", result_details(update, "error"));
	else if (output)
		emit(conversation, "output", json_pack("{s:O*, s:O}", "id", id, "text", output));
	else if (text_equal(status, "in_progress"))
		emit(conversation, "start", json_pack("{s:O*}", "id", id));
}

static const struct {
	const char *kind;
	void (*handle)(Conversation *conversation, json_t *update);
} updates[] = {
	{ "agent_message_chunk", on_text },
	{ "agent_thought_chunk", on_thought },
	{ "tool_call", on_call },
	{ "tool_call_update", on_call_update },
};

static void on_update(void *conversation, json_t *params)
{
	json_t *update = json_object_get(params, "update");

	for (size_t i = 0; i < G_N_ELEMENTS(updates); i++)
		if (text_equal(updates[i].kind, json_get_text(update, "sessionUpdate")))
			updates[i].handle(conversation, update);
}

static void on_notice(void *conversation, json_t *params)
{
	emit(conversation, "notice", json_pack("{s:O*}", "text", json_object_get(params, "text")));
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
	return approval_ask(call, json_as_text(meta_get(params, META_RULE)),
	                    json_as_text(meta_get(params, META_REASON)), true);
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

	rpc_reply(conversation->link->rpc, id,
	          json_pack("{s:{s:s, s:s*}, s:{s:s*}}", "outcome", "outcome",
	                    option ? "selected" : "cancelled", "optionId", option, "_meta",
	                    META_APPROVAL, conversation->yes ? "--yes" : NULL));
	emit(conversation, "approval",
	     json_pack("{s:O*, s:O*, s:s}", "id",
	               json_object_get(json_object_get(params, "toolCall"), "toolCallId"), "rule",
	               meta_get(params, META_RULE), "answer", option ?: "none"));
}

static const struct rpc_method methods[] = {
	{ "session/update", .notification = on_update },
	{ "session/request_permission", .request = on_permission },
	{ ACP_NOTICE, .notification = on_notice },
	{ 0 },
};

static bool new_session(Conversation *conversation, const char *workspace, GError **error)
{
	json_auto_t *result =
		link_call(conversation->link, "session/new",
	                  json_pack("{s:o, s:[]}", "cwd", json_from_text(workspace), "mcpServers"),
	                  NULL, error);

	if (!result)
		return false;
	conversation->workspace = g_strdup(workspace);
	conversation->session = json_incref(json_object_get(result, "sessionId"));
	return conversation->session || failure(error, "agentd gave the conversation no id");
}

static bool begin(Conversation *conversation, const struct invocation *invocation, GError **error)
{
	g_autoptr(GError) refusal = NULL;
	json_auto_t *greeting = link_greet_agent(conversation->link, error);

	if (!greeting)
		return false;
	if (!json_object_get(greeting, "agentCapabilities"))
		return misuse(error, "a conversation needs agentd's socket, not a toolworker's");
	if (new_session(conversation, invocation->workspace, &refusal))
		return true;
	if (!invocation->socket)
		return failure(error, "%s", refusal->message);

	/* A service has its own workspaces, and the user may be standing in none of them. */
	g_autofree char *served = reach_workspace(invocation, greeting, error);

	if (served && path_is_within(invocation->workspace, served))
		return failure(error, "%s", refusal->message);
	return served && new_session(conversation, served, error);
}

Conversation *conversation_open(const struct invocation *invocation, enum audience audience,
                                GError **error)
{
	static const struct rpc_service service = { methods };
	g_autoptr(Conversation) conversation = g_new0(Conversation, 1);
	auto_fd int fd = -1;

	conversation->yes = invocation->yes;
	conversation->transcript = audience == FOR_A_PERSON ? transcript_new() : NULL;
	if (!reach_agent(invocation, &fd, error))
		return NULL;
	conversation->link = link_new("agentd", g_steal_fd(&fd), &service, conversation, error);
	if (!conversation->link || !begin(conversation, invocation, error))
		return NULL;
	return g_steal_pointer(&conversation);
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

static bool cancel(void *context, json_int_t request G_GNUC_UNUSED)
{
	Conversation *conversation = context;

	conversation->cancelling = true;
	rpc_notify(conversation->link->rpc, "session/cancel",
	           json_pack("{s:O}", "sessionId", conversation->session));
	return true;
}

static bool check_stop_reason(const char *reason, GError **error)
{
	for (size_t i = 0; i < G_N_ELEMENTS(early_stops); i++)
		if (text_equal(reason, early_stops[i].reason))
			return failure(error, "%s", early_stops[i].why);
	return text_equal(reason, "end_turn") || failure(error, "the turn ended early: %s", reason);
}

bool conversation_prompt(Conversation *conversation, const char *prompt, size_t length,
                         GError **error)
{
	g_autoptr(GError) why = NULL;
	json_t *params =
		json_pack("{s:O, s:[{s:s, s:o}]}", "sessionId", conversation->session, "prompt",
	                  "type", "text", "text", json_from_bytes(prompt, length));

	conversation->cancelling = false;
	emit(conversation, "begin",
	     json_pack("{s:O, s:o}", "conversation", conversation->session, "workspace",
	               json_from_text(conversation->workspace)));

	json_auto_t *result = link_call(conversation->link, "session/prompt", params,
	                                &(struct waiting){ conversation, tick, cancel }, &why);
	const char *reason = json_get_text(result, "stopReason") ?: "error";

	emit(conversation, "end",
	     json_pack("{s:s, s:O*}", "stop_reason", reason, "usage",
	               meta_get(result, ACP_META_USAGE)));
	if (result)
		return check_stop_reason(reason, error);
	conversation->lost = why->domain != RPC_ERROR || why->code == RPC_DISCONNECTED;
	return failure(error, "%s", why->message);
}
