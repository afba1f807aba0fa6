#include "agentd/model/reply.h"

enum {
	BLOCK_LIMIT = 1024, /* a reply with more fails the request */
	DEPTH_LIMIT = 64,   /* an event or arguments that nest deeper are unreadable */
};

/* Where a block's pieces go, and how a client is told of them. Other blocks grow an `input`. */
static const struct prose {
	const char *type, *member, *update;
} kinds_of_prose[] = {
	{ "text", "text", "agent_message_chunk" },
	{ "thinking", "thinking", "agent_thought_chunk" },
	{ "reasoning", "text", "agent_thought_chunk" },
};

static const struct prose *prose_of(const json_t *block)
{
	for (size_t i = 0; i < G_N_ELEMENTS(kinds_of_prose); i++)
		if (block_is(block, kinds_of_prose[i].type))
			return &kinds_of_prose[i];
	return NULL;
}

static void free_draft(void *data)
{
	struct draft *draft = data;

	json_decref(draft->block);
	g_string_free(draft->pieces, true);
	g_free(draft);
}

Reply *reply_new(struct caller *audience)
{
	Reply *reply = g_new(Reply, 1);

	*reply = (Reply){
		.audience = audience,
		.drafts = g_ptr_array_new_with_free_func(free_draft),
		.counters = json_object(),
		.content = json_array(),
	};
	return reply;
}

void reply_free(Reply *reply)
{
	g_ptr_array_unref(reply->drafts);
	json_decref(reply->counters);
	json_decref(reply->content);
	g_free(reply->stop_detail);
	g_free(reply);
}

struct draft *reply_begin(Reply *reply, json_t *block, json_int_t index, GError **error)
{
	const struct prose *prose = prose_of(block);
	struct draft *draft = g_new(struct draft, 1);

	*draft = (struct draft){ block, index, g_string_new(NULL) };
	g_ptr_array_add(reply->drafts, draft);
	if (prose)
		reply_extend(reply, draft, json_object_get(block, prose->member));
	if (reply->drafts->len <= BLOCK_LIMIT)
		return draft;
	failure(error, "the model's reply has over %d blocks", BLOCK_LIMIT);
	return NULL;
}

struct draft *reply_find(const Reply *reply, json_int_t index)
{
	for (unsigned i = reply->drafts->len; i-- > 0;)
		if (((struct draft *)reply->drafts->pdata[i])->index == index)
			return reply->drafts->pdata[i];
	return NULL;
}

void reply_extend(Reply *reply, struct draft *draft, const json_t *piece)
{
	const struct prose *prose = prose_of(draft->block);

	g_string_append_len(draft->pieces, json_string_value(piece), json_string_length(piece));
	if (prose && reply->audience)
		caller_chunk(reply->audience, prose->update, piece);
}

void reply_notice_calls(Reply *reply)
{
	for (unsigned i = 0; i < reply->drafts->len && reply->stop == STOP_DONE; i++)
		if (block_is(((struct draft *)reply->drafts->pdata[i])->block, "tool_use"))
			reply->stop = STOP_CALLS;
}

void reply_count(Reply *reply, const json_t *counters)
{
	const char *name;
	json_t *value;

	json_object_foreach ((json_t *)counters, name, value)
		if (!json_is_null(value))
			json_object_set(reply->counters, name, value);
}

json_int_t reply_counter(const json_t *object, const char *name)
{
	json_int_t count = json_get_integer(object, name);

	return CLAMP(count, 0, INT32_MAX);
}

json_t *parse_object(const GString *text)
{
	json_auto_t *value = json_loadb(text->str, text->len, JSON_ALLOW_NUL, NULL);

	return json_is_object(value) && json_is_shallow(value, DEPTH_LIMIT) ? json_incref(value)
	                                                                    : NULL;
}

/* Broken arguments are never repaired: the call is marked, so that it is answered and not run. */
static void finish_input(const struct draft *draft)
{
	json_t *input = parse_object(draft->pieces);

	if (!input && draft->pieces->len > 0)
		json_object_set_new(draft->block, BLOCK_UNPARSED,
		                    json_from_bytes(draft->pieces->str, draft->pieces->len));
	if (input || !json_is_object(json_object_get(draft->block, "input")))
		json_object_set_new(draft->block, "input", input ?: json_object());
}

void reply_finish(Reply *reply)
{
	for (unsigned i = 0; i < reply->drafts->len; i++) {
		const struct draft *draft = reply->drafts->pdata[i];
		const struct prose *prose = prose_of(draft->block);
		const GString *pieces = draft->pieces;

		if (block_is(draft->block, "thinking")) /* signed, so not even a NUL may change */
			json_object_set_new(draft->block, prose->member,
			                    json_stringn(pieces->str, pieces->len));
		else if (prose)
			json_object_set_new(draft->block, prose->member,
			                    json_from_bytes(pieces->str, pieces->len));
		else if (block_is(draft->block, "tool_use") || pieces->len > 0)
			finish_input(draft);
		json_array_append(reply->content, draft->block);
	}
}
