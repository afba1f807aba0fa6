#include "agentd/conversation/tidy.h"

#include "common/text.h"

#define ALPHANUMERIC G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS
#define NAME_CHARACTERS ALPHANUMERIC "_-"

enum {
	NAME_LIMIT = 64,
	INVENTED_ID_LENGTH = 9, /* all that Mistral accepts */
};

static bool is_thinking(const json_t *block)
{
	return block_is(block, "thinking") || block_is(block, "redacted_thinking") ||
	       block_is(block, "reasoning");
}

static bool is_usable_id(const char *id, GHashTable *used_ids, const json_t *siblings)
{
	json_t *sibling;
	size_t i;

	if (!*id || id[strspn(id, NAME_CHARACTERS)] || strlen(id) > NAME_LIMIT ||
	    g_hash_table_contains(used_ids, id))
		return false;
	json_array_foreach (siblings, i, sibling)
		if (text_equal(json_get_text(sibling, "id"), id))
			return false;
	return true;
}

static void tidy_call(json_t *use, GHashTable *used_ids, const json_t *siblings)
{
	g_autofree char *name = g_strndup(json_get_text(use, "name") ?: "", NAME_LIMIT);

	json_object_set_new(
		use, "name",
		json_string(*name ? g_strcanon(name, NAME_CHARACTERS, '_') : "unnamed"));
	while (!is_usable_id(json_get_text(use, "id") ?: "", used_ids, siblings)) {
		char id[INVENTED_ID_LENGTH];

		for (size_t i = 0; i < sizeof id; i++)
			id[i] = ALPHANUMERIC[g_random_int_range(0, strlen(ALPHANUMERIC))];
		json_object_set_new(use, "id", json_stringn(id, sizeof id));
	}
}

json_t *tidy_reply(const json_t *content, bool with_calls, GHashTable *used_ids)
{
	json_t *kept = json_array(), *block;
	size_t i;

	json_array_foreach (content, i, block) {
		if (block_is_blank(block) || (block_is(block, "tool_use") && !with_calls))
			continue;
		if (block_is(block, "tool_use"))
			tidy_call(block, used_ids, kept);
		json_array_append(kept, block);
	}
	/* A message may not end in thinking, and thinking that was cut off has no signature. */
	for (i = json_array_size(kept); i > 0 && is_thinking(json_array_get(kept, i - 1)); i--)
		json_array_remove(kept, i - 1);
	return kept;
}

json_t *tidy_result(const char *id, const json_t *result)
{
	json_t *content = json_array(), *item;
	size_t i;

	json_array_foreach (json_object_get(result, "content"), i, item)
		if (block_is(item, "image"))
			json_array_append_new(content, block_image(item));
		else if (block_is(item, "text") && !block_is_blank(item))
			json_array_append_new(content,
			                      json_pack("{s:s, s:O}", "type", "text", "text",
			                                json_object_get(item, "text")));
	if (json_array_size(content) == 0)
		json_array_append_new(content, block_text("(no output)"));
	return json_pack("{s:s, s:s, s:o, s:b}", "type", "tool_result", "tool_use_id", id,
	                 "content", content, "is_error",
	                 json_is_true(json_object_get(result, "isError")));
}

/* `holder` is a message or a tool_result. */
static json_t *plain_copy(json_t *holder)
{
	json_t *copy = json_copy(holder), *content = json_array(), *block;
	size_t i;

	json_array_foreach (json_object_get(holder, "content"), i, block)
		if (block_is(block, "image"))
			json_array_append_new(
				content,
				block_text("[An image was left out: the API rejected it.]"));
		else if (block_is(block, "tool_result"))
			json_array_append_new(content, plain_copy(block));
		else if (!is_thinking(block))
			json_array_append(content, block);
	json_object_set_new(copy, "content", content);
	return copy;
}

json_t *tidy_plain(const json_t *messages)
{
	json_t *plain = json_array(), *message;
	size_t i;

	json_array_foreach (messages, i, message)
		json_array_append_new(plain, plain_copy(message));
	return plain;
}
