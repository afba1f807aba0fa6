#include "toolworker/shared/outcome.h"

#include "common/text.h"

json_t *result_new(const char *outcome, const char *format, ...)
{
	g_autofree char *text = FORMAT_ARGUMENTS(format);

	return json_pack("{s:s, s:o}", "outcome", outcome, "text", json_from_text(text));
}
