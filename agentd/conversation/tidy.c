#include "agentd/conversation/tidy.h"

#include <stdint.h>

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
	/* Kimi reads the function's name out of its ids. */
	if (g_str_has_prefix(json_get_text(use, "id") ?: "", "functions."))
		json_object_set(use, BLOCK_SERVER_ID, json_object_get(use, "id"));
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

json_t *tidy_result(const json_t *use, const json_t *result)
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
	return json_pack("{s:s, s:O, s:O*, s:o, s:b}", "type", "tool_result", "tool_use_id",
	                 json_object_get(use, "id"), BLOCK_SERVER_ID,
	                 json_object_get(use, BLOCK_SERVER_ID), "content", content, "is_error",
	                 json_is_true(json_object_get(result, "isError")));
}

size_t count_images(const json_t *holder)
{
	size_t i, count = block_is(holder, "image");
	json_t *block;

	json_array_foreach (json_object_get(holder, "content"), i, block)
		count += count_images(block);
	return count;
}

struct omission {
	json_int_t first_image, images;
	bool thinking;
	json_int_t seen; /* images, so far */
};

/* Null if it is left out. */
static json_t *omit_from(json_t *block, struct omission *omission)
{
	json_t *inner;
	size_t i;

	if (block_is(block, "image")) {
		json_int_t place = omission->seen++ - omission->first_image;

		return place >= 0 && place < omission->images
		               ? block_text("[An image was left out: the API rejected it.]")
		               : json_incref(block);
	}
	if (is_thinking(block) && omission->thinking)
		return NULL;

	json_t *copy = json_copy(block);

	if (omission->thinking) /* OpenAI refuses an item without the reasoning that led to it */
		json_object_del(copy, BLOCK_ITEM);
	if (block_is(block, "tool_result") || json_object_get(block, "role")) {
		json_object_set_new(copy, "content", json_array());
		json_array_foreach (json_object_get(block, "content"), i, inner)
			json_array_append_new(json_object_get(copy, "content"),
			                      omit_from(inner, omission));
	}
	return copy;
}

json_t *tidy_plain(const json_t *messages, const json_t *entry)
{
	struct omission omission = {
		.first_image = json_get_integer(entry, "first_image"),
		.images = json_object_get(entry, "images") ? json_get_integer(entry, "images")
		                                           : INT32_MAX,
		.thinking = !json_is_false(json_object_get(entry, "thinking")),
	};
	json_t *plain = json_array(), *message;
	size_t i;

	json_array_foreach (messages, i, message)
		json_array_append_new(plain, omit_from(message, &omission));
	return plain;
}
