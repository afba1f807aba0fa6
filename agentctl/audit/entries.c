#include "agentctl/audit/entries.h"

#include "common/text.h"

struct Entries {
	json_t *all;
	json_t *unended; /* call id -> its element of `all` */
};

Entries *entries_new(void)
{
	Entries *entries = g_new(Entries, 1);

	*entries = (Entries){ json_array(), json_object() };
	return entries;
}

void entries_free(Entries *entries)
{
	json_decref(entries->all);
	json_decref(entries->unended);
	g_free(entries);
}

static bool is_event(const json_t *record, const char *event)
{
	return text_equal(json_get_text(record, "event"), event);
}

static bool is_unended(const json_t *entry)
{
	return is_event(json_array_get(entry, 0), "begin") &&
	       !is_event(json_array_get(entry, json_array_size(entry) - 1), "end");
}

void entries_add(Entries *entries, json_t *record)
{
	const char *call = json_get_text(record, "call") ?: "";
	json_t *entry = json_object_get(entries->unended, call);

	if (entry && (is_event(record, "approval") || is_event(record, "end"))) {
		json_array_append(entry, record);
		if (!is_unended(entry))
			json_object_del(entries->unended, call);
		return;
	}
	/* An end stands alone too, once its begin has been rotated away. */
	entry = json_pack("[O]", record);
	if (is_unended(entry))
		json_object_set(entries->unended, call, entry);
	json_array_append_new(entries->all, entry);
}

json_t *entries_take_ended(Entries *entries)
{
	json_auto_t *all = entries->all;
	json_t *ended = json_array(), *entry;
	size_t i;

	entries->all = json_array();
	json_array_foreach (all, i, entry)
		json_array_append(is_unended(entry) ? entries->all : ended, entry);
	return ended;
}

json_t *entries_take_all(Entries *entries)
{
	json_t *all = json_copy(entries->all);

	json_decref(entries_take_ended(entries));
	return all;
}

json_t *entry_get(const json_t *entry, const char *key)
{
	json_t *value = NULL;

	for (size_t i = 0; !value && i < json_array_size(entry); i++)
		value = json_object_get(json_array_get(entry, i), key);
	return value;
}

const char *entry_text(const json_t *entry, const char *key)
{
	return json_as_text(entry_get(entry, key));
}

const char *entry_outcome(const json_t *entry)
{
	if (!is_unended(entry))
		return entry_text(entry, "outcome");
	return entry_get(entry, ENTRY_IS_OPEN) ? "running" : "interrupted";
}
