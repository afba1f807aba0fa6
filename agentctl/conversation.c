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

enum {
	LONG_TURN_US = 20 * G_USEC_PER_SEC /* by when the user may be looking elsewhere */
};

struct Conversation {
	Link *link;
	json_t *session; /* its id */
	char *workspace;
	Transcript *transcript; /* null for a script */
	Steering *steering;
	bool is_chat, reads_keys;
	bool yes;
	bool planning;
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

static void on_update(void *owner, json_t *params)
{
	Conversation *conversation = owner;
	const json_t *update = json_object_get(params, "update");

	if (json_get_text(update, "currentModeId"))
		conversation->planning = text_equal(json_get_text(update, "currentModeId"), "plan");
	emit(conversation, event_from_update(update));
}

static void on_steering_taken(void *conversation, const char *text)
{
	emit(conversation, json_pack("{s:s, s:s}", "type", "prompt", "text", text));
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

/* --yes opens no network. In a chat the person is there all the same; elsewhere nothing may wait.
 */
static bool answers_by_flag(const Conversation *conversation, const json_t *params)
{
	return conversation->yes && !(conversation->is_chat && meta_get(params, META_NETWORK));
}

static enum answer decide(Conversation *conversation, json_t *params, char **why_not)
{
	json_t *subject = json_object_get(params, "toolCall");
	g_autofree char *call = describe_call(subject);
	json_auto_t *pause = json_pack("{s:s}", "type", "question");

	if (conversation->reads_keys) /* or the question would throw them away */
		steering_read_keys(conversation->steering);
	if (conversation->transcript)
		transcript_add(conversation->transcript, pause);
	if (conversation->cancelling)
		return ANSWER_NONE;
	if (text_equal(json_get_text(subject, "kind"),
	               "switch_mode")) /* which --yes does not answer */
		return approval_ask_about_plan(why_not);
	if (meta_get(params, META_GUARDED)) /* nor this */
		return conversation->yes
		               ? ANSWER_NO
		               : approval_ask_to_keep(json_as_text(meta_get(params, META_REASON))
		                                              ?: "");
	if (meta_get(params, META_NETWORK))
		return answers_by_flag(conversation, params) ? ANSWER_NO
		                                             : approval_ask_about_network(params);
	if (conversation->yes)
		return ANSWER_ONCE;
	if (!approval_possible())
		emit(conversation,
		     json_pack(
			     "{s:s, s:s}", "type", "notice", "text",
			     "A call needs approval, and there is no terminal to ask at; --yes would give it."));
	return approval_ask(call, json_as_text(meta_get(params, META_RULE)),
	                    json_as_text(meta_get(params, META_REASON)), why_not);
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
		[ANSWER_FOR_GOOD] = "allow_in_workspace",
	};
	Conversation *conversation = owner;
	g_autofree char *why_not = NULL;
	const char *option = options[decide(conversation, params, &why_not)];

	/* Before the answer, or the turn would go on until it heard of the Ctrl-C. */
	if (interrupt_count() > 0)
		cancel(conversation, 0);
	steering_say(conversation->steering, why_not ?: "");
	rpc_reply(conversation->link->rpc, id,
	          json_pack("{s:{s:s, s:s*}, s:{s:s*}}", "outcome", "outcome",
	                    option ? "selected" : "cancelled", "optionId", option, "_meta",
	                    META_APPROVAL, answers_by_flag(conversation, params) ? "--yes" : NULL));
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
	conversation->planning = text_equal(
		json_get_text(json_object_get(result, "modes"), "currentModeId"), "plan");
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
	conversation->is_chat = audience == FOR_A_CHAT;
	conversation->steering = steering_new(on_steering_taken, conversation);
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
	steering_free(conversation->steering);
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

Steering *conversation_steering(const Conversation *conversation)
{
	return conversation->steering;
}

static json_t *request(Conversation *conversation, const char *method, json_t *params,
                       const struct waiting *waiting, GError **error)
{
	g_autoptr(GError) why = NULL;

	params = params ?: json_object();
	json_object_set(params, "sessionId", conversation->session);

	json_t *result = link_call(conversation->link, method, params, waiting, &why);

	if (result)
		return result;
	conversation->lost |=
		why->domain == RPC_ERROR ? why->code == RPC_DISCONNECTED : waiting != NULL;
	failure(error, "%s", why->message);
	return NULL;
}

json_t *conversation_request(Conversation *conversation, const char *method, json_t *params,
                             GError **error)
{
	return request(conversation, method, params, NULL, error);
}

int conversation_listen(Conversation *conversation)
{
	while (sd_event_run(conversation->link->loop, 0) > 0)
		continue;
	return sd_event_get_fd(conversation->link->loop);
}

bool conversation_is_planning(const Conversation *conversation)
{
	return conversation->planning;
}

bool conversation_set_planning(Conversation *conversation, bool on, GError **error)
{
	json_auto_t *result =
		conversation_request(conversation, "session/set_mode",
	                             json_pack("{s:s}", "modeId", on ? "plan" : "default"), error);

	conversation->planning = result ? on : conversation->planning;
	return result;
}

bool conversation_note(Conversation *conversation, const char *text, GError **error)
{
	json_auto_t *result = conversation_request(
		conversation, ACP_NOTE, json_pack("{s:o}", "text", json_from_text(text)), error);

	return result;
}

bool conversation_can_go_on(const Conversation *conversation)
{
	return !conversation->lost;
}

static void tick(void *context)
{
	Conversation *conversation = context;
	g_autoptr(GString) footer = g_string_new(NULL);

	/* In the background, a read would stop us. */
	conversation->reads_keys = conversation->reads_keys && screen_is_live() &&
	                           steering_read_keys(conversation->steering);
	if (conversation->reads_keys)
		steering_draw(conversation->steering, footer);
	if (conversation->transcript)
		transcript_draw(conversation->transcript, footer->str);
}

static bool check_stop_reason(const char *reason, GError **error)
{
	for (size_t i = 0; i < G_N_ELEMENTS(early_stops); i++)
		if (text_equal(reason, early_stops[i].reason))
			return failure(error, "%s", early_stops[i].why);
	return text_equal(reason, "end_turn") || failure(error, "the turn ended early: %s", reason);
}

/* A request whose work the user watches, and can stop. Takes `params`. */
static json_t *watch(Conversation *conversation, const char *method, json_t *params, GError **error)
{
	const struct waiting waiting = { conversation, tick, cancel, &conversation->reads_keys };
	bool is_call = text_equal(method, ACP_CALL);
	int64_t began = g_get_monotonic_time();

	conversation->cancelling = false;
	conversation->reads_keys = conversation->is_chat;
	screen_want_keys(conversation->is_chat);
	emit(conversation,
	     json_pack("{s:s, s:O, s:o, s:o*}", "type", "begin", "conversation",
	               conversation->session, "workspace", json_from_text(conversation->workspace),
	               "own", is_call ? json_true() : NULL));

	json_t *result = request(conversation, method, params, &waiting, error);

	emit(conversation, json_pack("{s:s, s:s, s:O*}", "type", "end", "stop_reason",
	                             json_get_text(result, "stopReason") ?: "error", "usage",
	                             meta_get(result, ACP_META_USAGE)));
	screen_want_keys(conversation->reads_keys = false);
	if (conversation->is_chat && !conversation->cancelling &&
	    g_get_monotonic_time() - began > LONG_TURN_US)
		screen_ring();
	return result;
}

static bool run_turn(Conversation *conversation, const char *method, json_t *params, GError **error)
{
	json_auto_t *result = watch(conversation, method, params, error);

	return result && check_stop_reason(json_get_text(result, "stopReason") ?: "error", error);
}

bool conversation_send(Conversation *conversation, json_t *blocks, GError **error)
{
	steering_begin(conversation->steering, conversation->link->rpc, conversation->session);

	bool finished = run_turn(conversation, "session/prompt",
	                         json_pack("{s:o}", "prompt", blocks), error);

	steering_end(conversation->steering);
	return finished;
}

bool conversation_prompt(Conversation *conversation, const char *prompt, size_t length,
                         GError **error)
{
	return conversation_send(
		conversation,
		json_pack("[{s:s, s:o}]", "type", "text", "text", json_from_bytes(prompt, length)),
		error);
}

bool conversation_compact(Conversation *conversation, const char *focus, GError **error)
{
	return run_turn(conversation, ACP_COMPACT,
	                json_pack("{s:o*}", "focus", json_from_text(focus)), error);
}

json_t *conversation_call(Conversation *conversation, const char *tool, json_t *arguments,
                          GError **error)
{
	return watch(conversation, ACP_CALL,
	             json_pack("{s:s, s:o}", "name", tool, "arguments", arguments), error);
}
