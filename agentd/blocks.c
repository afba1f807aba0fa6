#include "agentd/blocks.h"

#include "common/text.h"

enum {
	IMAGE_LIMIT = 5 << 20 /* of base64 */
};

bool block_is(const json_t *block, const char *type)
{
	return text_equal(json_get_text(block, "type"), type);
}

bool block_is_blank(const json_t *block)
{
	return block_is(block, "text") && text_is_blank(json_get_text(block, "text") ?: "");
}

char *blocks_text(const json_t *blocks, const char *type)
{
	GString *text = g_string_new(NULL);
	json_t *block;
	size_t i;

	json_array_foreach (blocks, i, block) {
		if (!block_is(block, type))
			continue;
		if (text->len > 0)
			g_string_append(text, "\n\n");
		g_string_append(text, json_get_text(block, "text") ?: "");
	}
	return g_string_free(text, false);
}

json_t *block_text(const char *text)
{
	return json_pack("{s:s, s:o}", "type", "text", "text", json_from_text(text));
}

json_t *block_image(const json_t *image)
{
	const char *type = json_get_text(image, "mimeType") ?: "";
	json_t *data = json_object_get(image, "data");

	if (!g_strv_contains(WORDS("image/png", "image/jpeg", "image/gif", "image/webp"), type))
		return block_text("[An image was left out: it is not PNG, JPEG, GIF or WebP.]");
	if (json_string_length(data) == 0 || json_string_length(data) > IMAGE_LIMIT)
		return block_text("[An image was left out: it is empty, or over 5 MiB as base64.]");
	return json_pack("{s:s, s:{s:s, s:s, s:O}}", "type", "image", "source", "type", "base64",
	                 "media_type", type, "data", data);
}

json_t *block_for_client(json_t *block)
{
	const json_t *source = json_object_get(block, "source");

	if (!block_is(block, "image"))
		return json_incref(block);
	return json_pack("{s:s, s:O*, s:O*}", "type", "image", "mimeType",
	                 json_object_get(source, "media_type"), "data",
	                 json_object_get(source, "data"));
}
