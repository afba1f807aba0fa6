#include "agentctl/audit/log.h"

#include "common/meta.h"

bool audit_read(struct audit_reader *reader,
                void (*take)(void *context, json_t *record, bool is_open), void *context,
                GError **error)
{
	for (;;) {
		json_auto_t *page =
			toolbox_request(reader->toolbox, METHOD_AUDIT,
		                        json_pack("{s:O*}", "cursor", reader->cursor), error);
		json_t *record;
		size_t i;

		if (!page)
			return false;
		json_array_foreach (json_object_get(page, "records"), i, record)
			take(context, record,
			     json_is_true(
				     json_object_get(json_object_get(page, "open"),
			                             json_get_text(record, "connection") ?: "")));
		json_decref(reader->cursor);
		reader->cursor = json_incref(json_object_get(page, "cursor"));
		if (!json_is_true(json_object_get(page, "more")))
			return true;
	}
}

void audit_reader_clear(struct audit_reader *reader)
{
	json_decref(reader->cursor);
}
