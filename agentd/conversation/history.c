#include "agentd/conversation/history.h"

#include "agentd/conversation/tidy.h"
#include "common/meta.h"
#include "common/text.h"

enum {
	PROMPT_EXCERPT = 8 << 10,
	BYTES_PER_TOKEN = 3,
	BYTES_PER_IMAGE = 1600 * BYTES_PER_TOKEN,
};

bool entry_is(const json_t *entry, const char *kind)
{
	return text_equal(json_get_text(entry, "kind"), kind);
}

static size_t weigh(json_t *value)
{
	size_t i, bytes = json_string_length(value) + 2;
	const char *name;
	json_t *inner;

	if (block_is(value, "image"))
		return BYTES_PER_IMAGE;
	json_array_foreach (value, i, inner)
		bytes += weigh(inner);
	json_object_foreach (value, name, inner)
		bytes += text_equal(name, BLOCK_ITEM) ? 0 : weigh(inner);
	return bytes;
}

static void replace_messages(History *history, json_t *messages)
{
	json_decref(history->messages);
	history->messages = messages;
}

/* Roles must alternate, so what the same side says next joins its last message. */
static void say(History *history, const char *role, json_t *entry)
{
	json_t *content = json_object_get(entry, "content");
	json_t *last = json_array_get(history->messages, json_array_size(history->messages) - 1);

	if (text_equal(json_get_text(last, "role"), role))
		json_array_extend(json_object_get(last, "content"), content);
	else
		json_array_append_new(history->messages, json_pack("{s:s, s:o}", "role", role,
		                                                   "content", json_copy(content)));
	history->tokens += weigh(content) / BYTES_PER_TOKEN;
}

static void apply_system_prompt(History *history, json_t *entry)
{
	history->system_prompt = entry;
	json_object_clear(history->folders);
	json_object_update(history->folders, json_object_get(entry, "folders"));
	history->tokens = (weigh(entry) + weigh(history->messages)) / BYTES_PER_TOKEN;
	replace_messages(history, json_copy(history->messages));
}

static void apply_words(History *history, json_t *entry)
{
	say(history, "user", entry);
	json_object_update(history->folders, json_object_get(entry, "folders"));
	if (json_object_get(entry, "planning"))
		history->planning = json_is_true(json_object_get(entry, "planning"));
}

static void apply_reply(History *history, json_t *entry)
{
	json_t *block;
	size_t i;

	say(history, "assistant", entry);
	history->tokens = json_get_integer(entry, "tokens") ?: history->tokens;
	json_array_foreach (json_object_get(entry, "content"), i, block)
		if (block_is(block, "tool_use")) {
			json_object_set(history->unanswered, json_get_text(block, "id"), block);
			g_hash_table_add(history->call_ids, g_strdup(json_get_text(block, "id")));
		}
}

static void apply_result(History *history, json_t *entry)
{
	const json_t *block = json_array_get(json_object_get(entry, "content"), 0);

	say(history, "user", entry);
	json_object_del(history->unanswered, json_get_text(block, "tool_use_id"));
}

static void apply_summary(History *history, json_t *entry)
{
	replace_messages(history, json_array());
	history->planning = false;
	history->tokens = weigh(history->system_prompt) / BYTES_PER_TOKEN;
	say(history, "user", entry);
}

static void apply_plain(History *history, json_t *entry)
{
	replace_messages(history, tidy_plain(history->messages, entry));
}

static const struct {
	const char *kind;
	void (*apply)(History *history, json_t *entry);
} kinds[] = {
	{ "briefing", apply_system_prompt },
	{ "prompt", apply_words },
	{ "note", apply_words },
	{ "reply", apply_reply },
	{ "result", apply_result },
	{ "summary", apply_summary },
	{ "plain", apply_plain },
};

static void apply(History *history, json_t *entry)
{
	for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
		if (entry_is(entry, kinds[i].kind))
			kinds[i].apply(history, entry);
}

/* The number of entries, if there is no prompt. */
static size_t last_prompt_index(const History *history)
{
	for (size_t i = json_array_size(history->entries); i-- > 0;)
		if (entry_is(json_array_get(history->entries, i), "prompt"))
			return i;
	return json_array_size(history->entries);
}

static void retract(History *history)
{
	size_t i, kept = last_prompt_index(history);
	json_t *entry;

	while (json_array_size(history->entries) > kept)
		json_array_remove(history->entries, json_array_size(history->entries) - 1);
	history->system_prompt = NULL;
	history->planning = false;
	history->tokens = 0;
	replace_messages(history, json_array());
	json_array_foreach (history->entries, i, entry)
		apply(history, entry);
}

static void take(History *history, json_t *entry)
{
	if (entry_is(entry, "retraction"))
		return retract(history);
	history->bytes += json_footprint(entry);
	if (entry_is(entry, "prompt"))
		json_object_set_new(entry, "turn", json_integer(++history->turns));
	json_array_append(history->entries, entry);
	apply(history, entry);
}

static bool append(History *history, json_t *taken, GError **error)
{
	json_auto_t *entry = taken;

	if (!record_append(history->record, entry, error))
		return false;
	take(history, entry);
	return true;
}

json_t *failed_result(const char *outcome, const char *format, ...)
{
	g_autofree char *text = FORMAT_ARGUMENTS(format);

	return json_pack("{s:[o], s:b, s:{s:s}}", "content", block_text(text), "isError", true,
	                 "_meta", META_OUTCOME, outcome);
}

json_t *interrupted_result(const char *why)
{
	return failed_result("error",
	                     "Error: This call was interrupted: %s. It may have run, wholly or in "
	                     "part. Check its effects before you repeat it.",
	                     why);
}

bool history_result(History *history, const char *id, const json_t *result, GError **error)
{
	const json_t *use = json_object_get(history->unanswered, id);

	g_assert(use);
	return append(history,
	              json_pack("{s:s, s:[o], s:O*}", "kind", "result", "content",
	                        tidy_result(use, result), "_meta",
	                        json_object_get(result, "_meta")),
	              error);
}

static bool settle(History *history, GError **error)
{
	while (json_object_size(history->unanswered) > 0) {
		const json_t *use = json_object_iter_value(json_object_iter(history->unanswered));
		json_auto_t *result = interrupted_result("agentd stopped before it had the result");

		if (!history_result(history, json_get_text(use, "id"), result, error))
			return false;
	}
	return true;
}

bool history_add(History *history, json_t *entry, GError **error)
{
	if (settle(history, error))
		return append(history, entry, error);
	json_decref(entry);
	return false;
}

bool history_note(History *history, const char *text, GError **error)
{
	g_autofree char *marked = g_strdup_printf("[%s]", text);

	return history_add(history,
	                   json_pack("{s:s, s:[o]}", "kind", "note", "content", block_text(marked)),
	                   error);
}

bool history_reply(History *history, const json_t *content, bool with_calls, json_int_t tokens,
                   GError **error)
{
	json_auto_t *kept = tidy_reply(content, with_calls, history->call_ids);

	return json_array_size(kept) == 0 ||
	       history_add(history,
	                   json_pack("{s:s, s:O, s:I}", "kind", "reply", "content", kept, "tokens",
	                             tokens),
	                   error);
}

bool history_retract(History *history, size_t prompts, GError **error)
{
	for (; prompts > 0; prompts--)
		if (!history_add(history, json_pack("{s:s}", "kind", "retraction"), error))
			return false;
	return true;
}

json_t *history_prompts(const History *history)
{
	json_t *prompts = json_array(), *entry;
	size_t i;

	json_array_foreach (history->entries, i, entry) {
		const char *text =
			json_get_text(json_array_get(json_object_get(entry, "content"), 0), "text")
				?: "";

		if (entry_is(entry, "prompt"))
			json_array_append_new(
				prompts, json_pack("{s:O, s:s%}", "turn",
			                           json_object_get(entry, "turn"), "text", text,
			                           text_cut(text, strlen(text), PROMPT_EXCERPT)));
	}
	return prompts;
}

json_t *history_last_prompt(const History *history)
{
	return json_object_get(json_array_get(history->entries, last_prompt_index(history)),
	                       "content");
}

History *history_open(Record *record, GError **error)
{
	History *history = g_new(History, 1);
	json_auto_t *stored = record_read(record, error);
	json_t *entry;
	size_t i;

	*history = (History){
		.record = record,
		.entries = json_array(),
		.call_ids = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
		.messages = json_array(),
		.unanswered = json_object(),
		.folders = json_object(),
	};
	json_array_foreach (stored, i, entry)
		take(history, entry);
	if (stored && settle(history, error))
		return history;
	history_free(history);
	return NULL;
}

void history_free(History *history)
{
	record_close(history->record);
	json_decref(history->entries);
	g_hash_table_unref(history->call_ids);
	json_decref(history->messages);
	json_decref(history->unanswered);
	json_decref(history->folders);
	g_free(history);
}
