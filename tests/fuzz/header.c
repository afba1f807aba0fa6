/* Any text as the top of a user's tool. A header that is accepted must yield a usable schema. */
#include "toolworker/host/launcher/script_header.h"

#include "tests/fuzz/support/fuzz.h"
#include "toolworker/shared/schema.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autofree char *text = input_text(data, size);
	g_autoptr(GError) error = NULL;
	json_auto_t *header = header_parse(text, &error);
	json_t *schema = json_object_get(header, "schema");

	if (!header) {
		assert(g_ascii_isdigit(*error->message));
		return 0;
	}

	json_auto_t *none = json_object(), *fitted = schema_apply(schema, none, NULL);

	assert(json_get_text(header, "description") && schema_is_usable(schema, NULL));
	assert(!fitted == (json_array_size(json_object_get(schema, "required")) > 0));
	return 0;
}
