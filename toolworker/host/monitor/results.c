#include "toolworker/host/monitor/results.h"

#include "common/meta.h"
#include "common/text.h"

static bool is_one_of(const char *text, const char *const *choices)
{
	return text && g_strv_contains(choices, text);
}

static bool is_image(json_t *image)
{
	const char *data = json_get_text(image, "data");

	return is_one_of(json_get_text(image, "mimeType"),
	                 WORDS("image/png", "image/jpeg", "image/gif", "image/webp")) &&
	       data && *data && !data[strspn(data, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "+/=")];
}

static bool is_diff(json_t *diff)
{
	return json_get_text(diff, "path") && json_get_text(diff, "newText");
}

bool result_is_objection(json_t *result)
{
	return is_one_of(json_get_text(result, "outcome"), WORDS(OUTCOME_ASK, OUTCOME_DENIED));
}

bool result_is_well_formed(json_t *result, const Policy *policy)
{
	const char *text = json_get_text(result, "text"), *rule = json_get_text(result, "rule");
	json_t *image = json_object_get(result, "image"), *diff = json_object_get(result, "diff");

	if (result_is_objection(result))
		return rule && policy_reason(policy, rule);
	return is_one_of(json_get_text(result, "outcome"),
	                 WORDS(OUTCOME_OK, OUTCOME_ERROR, OUTCOME_TIMEOUT, OUTCOME_CANCELLED)) &&
	       text && !text_is_blank(text) && (!image || is_image(image)) &&
	       (!diff || is_diff(diff));
}

static json_t *copy_diff(json_t *diff)
{
	return diff ? json_pack("{s:s, s:s*, s:s, s:I}", "path", json_get_text(diff, "path"),
	                        "oldText", json_get_text(diff, "oldText"), "newText",
	                        json_get_text(diff, "newText"), "line",
	                        MAX(json_get_integer(diff, "line"), 1))
	            : NULL;
}

static json_t *text_with_notes(json_t *text, const GString *notes)
{
	if (notes->len == 0)
		return json_incref(text);

	const char *own = json_string_value(text);
	g_autofree char *joined = g_strconcat(own, notes->str + g_str_has_suffix(own, "\n"), NULL);

	return json_from_text(joined);
}

json_t *result_for_client(json_t *result, const GString *notes, json_t *meta)
{
	const char *outcome = json_get_text(result, "outcome");
	json_t *image = json_object_get(result, "image");
	json_t *content = json_pack("[{s:s, s:o}]", "type", "text", "text",
	                            text_with_notes(json_object_get(result, "text"), notes));

	if (image)
		json_array_append_new(content, json_pack("{s:s, s:O, s:O}", "type", "image", "data",
		                                         json_object_get(image, "data"), "mimeType",
		                                         json_object_get(image, "mimeType")));
	json_object_update_new(meta, json_pack("{s:s, s:o*}", META_OUTCOME, outcome, META_DIFF,
	                                       copy_diff(json_object_get(result, "diff"))));
	return json_pack("{s:o, s:b, s:o}", "content", content, "isError",
	                 !text_equal(outcome, OUTCOME_OK), "_meta", meta);
}
