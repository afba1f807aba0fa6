/* The input is {schema, arguments}. The check must answer or say why not, and change neither. */
#include "toolworker/shared/schema.h"

#include "tests/fuzz/support/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	json_auto_t *input = json_loadb((const char *)data, size, JSON_ALLOW_NUL, NULL);
	json_t *schema = json_object_get(input, "schema");
	json_t *arguments = json_object_get(input, "arguments");
	g_autoptr(GError) error = NULL;

	if (!schema || !arguments || !schema_is_usable(schema, NULL))
		return 0;

	json_auto_t *before = json_deep_copy(input);
	json_auto_t *fitted = schema_apply(schema, arguments, &error);

	assert(!fitted != !error && json_equal(before, input));
	return 0;
}
