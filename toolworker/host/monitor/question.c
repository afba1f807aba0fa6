#include "toolworker/host/monitor/question.h"

#include "common/meta.h"
#include "common/text.h"
#include "toolworker/host/monitor/records.h"

#define QUESTION_KEY "approval"
#define FIELD "approve"
#define SCOPE_FIELD "scope"

struct Question {
	struct client *client;
	struct request *during;
	json_int_t sent;        /* our request to a legacy client */
	char state[LABEL_SIZE]; /* what a modern one must bring back */
	answer_handler *handler;
	void *context;
	bool has_scopes;
};

static void question_free(Question *question)
{
	g_ptr_array_remove(question->client->questions, question);
	g_free(question);
}

static enum answer answer_in(json_t *reply, bool has_scopes)
{
	const char *action = json_get_text(reply, "action");
	json_t *content = json_object_get(reply, "content");
	const char *scope = has_scopes ? json_get_text(content, SCOPE_FIELD) : NULL;

	if (!text_equal(action, "accept"))
		return text_equal(action, "decline") ? ANSWER_NO : ANSWER_NONE;
	/* The policy's form once had no field, and clients written for that send no content. */
	if (json_object_size(content) == 0)
		return has_scopes ? ANSWER_NONE : ANSWER_YES;
	return !json_is_true(json_object_get(content, FIELD)) ? ANSWER_NO
	       : text_equal(scope, SCOPE_ALWAYS)              ? ANSWER_ALWAYS
	       : text_equal(scope, SCOPE_CONVERSATION)        ? ANSWER_FOR_CONVERSATION
	                                                      : ANSWER_YES;
}

static void on_answer(void *data, json_t *reply, const GError *error G_GNUC_UNUSED)
{
	Question question = *(Question *)data;
	const char *claimed = json_as_text(meta_of(reply, META_APPROVAL));

	question_free(data);
	question.handler(question.context, answer_in(reply, question.has_scopes),
	                 text_equal(claimed, "--yes")        ? "--yes"
	                 : text_equal(claimed, "remembered") ? "remembered"
	                                                     : "prompt");
}

/* A client that may do anything fills in a form without fields by itself, and asks nobody. */
static json_t *form(const char *message, json_t *meta)
{
	json_t *fields = json_pack("{s:{s:s, s:s}}", FIELD, "type", "boolean", "title", "Allow it");
	json_t *scopes = json_object_get(meta, META_SCOPES);

	if (scopes)
		json_object_set_new(fields, SCOPE_FIELD,
		                    json_pack("{s:s, s:s, s:O, s:s}", "type", "string", "title",
		                              "For how long", "enum", scopes, "default",
		                              SCOPE_ONCE));
	return json_pack("{s:o, s:{s:s, s:o, s:[s]}, s:O}", "message", json_from_text(message),
	                 "requestedSchema", "type", "object", "properties", fields, "required",
	                 FIELD, "_meta", meta);
}

Question *question_ask(struct client *client, struct request *during, const char *message,
                       json_t *meta, answer_handler *handler, void *context)
{
	json_auto_t *owned = meta;

	if (client->leaving || !during->id || !client_shows_forms(client, during->params))
		return NULL;

	g_autofree Question *question = g_new(Question, 1);

	*question = (Question){ client, during, .handler = handler, .context = context,
		                .has_scopes = json_object_get(meta, META_SCOPES) };
	json_object_set(owned, META_REQUEST, during->id);
	if (mcp_is_modern(during->params)) {
		json_auto_t *id = g_steal_pointer(&during->id);

		record_new_label(question->state);
		client_reply(client, id, during->params,
		             json_pack("{s:s, s:{s:{s:s, s:o}}, s:s}", "resultType",
		                       "input_required", "inputRequests", QUESTION_KEY, "method",
		                       "elicitation/create", "params", form(message, owned),
		                       "requestState", question->state));
	} else if (!(question->sent = rpc_request(client->rpc, "elicitation/create",
	                                          form(message, owned), on_answer, question))) {
		return NULL;
	}
	g_ptr_array_add(client->questions, question);
	return g_steal_pointer(&question);
}

void question_withdraw(Question *question)
{
	Rpc *rpc = question->client->rpc;

	if (question->sent) {
		rpc_forget(rpc, question->sent);
		rpc_notify(rpc, "notifications/cancelled",
		           json_pack("{s:I}", "requestId", question->sent));
	}
	question_free(question);
}

/* Absent arguments are the same as none. */
static bool repeats(json_t *first, json_t *again)
{
	json_t *then = json_object_get(first, "arguments"),
	       *now = json_object_get(again, "arguments");

	return json_equal(json_object_get(first, "name"), json_object_get(again, "name")) &&
	       (json_equal(then, now) || json_object_size(then) + json_object_size(now) == 0);
}

void questions_resume(struct client *client, json_t *id, json_t *params)
{
	for (size_t i = 0; i < client->questions->len; i++) {
		Question *question = client->questions->pdata[i];
		struct request *during = question->during;

		if (question->sent || !repeats(during->params, params) ||
		    !text_equal(question->state, json_get_text(params, "requestState")))
			continue;
		during->id = json_incref(id);
		/* For its progress token. */
		json_object_set(during->params, "_meta", json_object_get(params, "_meta"));
		return on_answer(
			question,
			json_object_get(json_object_get(params, "inputResponses"), QUESTION_KEY),
			NULL);
	}
	rpc_refuse(client->rpc, id, RPC_INVALID_PARAMS,
	           "requestState names no call that waits for approval with these arguments");
}

bool questions_drop_oldest(struct client *client)
{
	for (size_t i = 0; i < client->questions->len; i++) {
		Question *question = client->questions->pdata[i];

		if (!question->sent) {
			on_answer(question, NULL, NULL);
			return true;
		}
	}
	return false;
}
