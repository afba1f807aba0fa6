#include "toolworker/jailed/mcp/content.h"

#include "common/text.h"
#include "toolworker/jailed/files/image.h"
#include "toolworker/jailed/worker/capture.h"

static void append_string(GString *out, const json_t *string)
{
	g_string_append_len(out, json_string_value(string), json_string_length(string));
}

static void append_image(struct call *call, GString *out, const char *data)
{
	size_t length;
	g_autofree char *decoded = (char *)g_base64_decode(data ?: "", &length);
	g_autoptr(GString) bytes = g_string_new_len(decoded, length);
	g_autoptr(GError) error = NULL;

	if (call->extras->image)
		g_string_append(out, "[Another image was left out.]");
	else if (!(call->extras->image = image_encode("The image", bytes, out, &error)))
		g_string_append_printf(out, "[%s. It was left out.]", error->message);
}

static void append_block(struct call *call, GString *out, const json_t *block)
{
	const char *type = json_get_text(block, "type");
	const json_t *body =
		text_equal(type, "resource") ? json_object_get(block, "resource") : block;
	const json_t *text = json_object_get(body, "text");
	const char *uri = json_get_text(body, "uri");

	if (uri)
		g_string_append_printf(out, "[%s]%s", uri, body == block ? "" : "\n");
	if (json_is_string(text))
		append_string(out, text);
	else if (text_equal(type, "image"))
		append_image(call, out, json_get_text(block, "data"));
	else if (!text_equal(type, "resource_link"))
		g_string_append_printf(out, "[Content of type %s was left out.]",
		                       json_get_text(body, "mimeType") ?: type ?: "unknown");
}

void content_present(struct call *call, const json_t *result)
{
	const json_t *blocks = json_object_get(result, "content");
	const json_t *structured = json_object_get(result, "structuredContent");
	g_autoptr(GString) text = g_string_new(NULL);
	g_autoptr(Capture) capture = capture_new(call->extras->jobs, NULL);

	for (size_t i = 0; i < json_array_size(blocks); i++)
		append_block(call, g_string_append(text, i ? "\n" : ""), json_array_get(blocks, i));
	if (text->len == 0 && structured)
		json_append(text, structured);
	capture_add(capture, text);
	capture_present(capture, call->output);
}
