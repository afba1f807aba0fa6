#include "agentd/conversation/prompt.h"

#include "common/text.h"

enum {
	TITLE_LIMIT = 120
};

static char *text_member(const json_t *object, const char *name)
{
	const json_t *value = json_object_get(object, name);

	return g_utf8_make_valid(json_string_value(value) ?: "", json_string_length(value));
}

static char *describe_text(const json_t *block)
{
	return text_member(block, "text");
}

static char *describe_link(const json_t *block)
{
	return g_strdup_printf("[%s](%s)", json_get_text(block, "name") ?: "",
	                       json_get_text(block, "uri") ?: "");
}

static char *describe_resource(const json_t *block)
{
	const json_t *resource = json_object_get(block, "resource");
	g_autofree char *text = text_member(resource, "text");

	return g_strdup_printf("<attachment uri=\"%s\">\n%s\n</attachment>",
	                       json_get_text(resource, "uri") ?: "",
	                       json_object_get(resource, "blob") ? "(binary; left out)" : text);
}

static const struct {
	const char *type;
	char *(*describe)(const json_t *block);
} kinds[] = {
	{ "text", describe_text },
	{ "resource_link", describe_link },
	{ "resource", describe_resource },
};

static bool add_block(json_t *prompt, const json_t *block, GError **error)
{
	if (block_is(block, "image"))
		return json_array_append_new(prompt, block_image(block)) == 0;
	for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
		if (!block_is(block, kinds[i].type))
			continue;

		g_autofree char *text = kinds[i].describe(block);
		json_auto_t *made = block_text(text);

		if (!block_is_blank(made))
			json_array_append(prompt, made);
		return true;
	}
	return failure(error, "a prompt cannot hold a block of type %.40s",
	               json_get_text(block, "type") ?: "(none)");
}

json_t *prompt_from_acp(const json_t *blocks, GError **error)
{
	json_auto_t *prompt = json_array();
	json_t *block;
	size_t i;

	json_array_foreach (blocks, i, block)
		if (!add_block(prompt, block, error))
			return NULL;
	if (json_array_size(prompt) > 0)
		return json_incref(prompt);
	failure(error, "the prompt is empty");
	return NULL;
}

char *prompt_title(const json_t *prompt)
{
	g_autofree char *text = g_strstrip(blocks_text(prompt, "text"));

	return g_strndup(text, text_cut(text, strcspn(text, "\r\n"), TITLE_LIMIT));
}
