#include "toolworker/host/monitor/journal.h"

#include <inttypes.h>
#define SD_JOURNAL_SUPPRESS_LOCATION
#include <systemd/sd-journal.h>

#include "common/text.h"
#include "toolworker/shared/outcome.h"

enum {
	LONGEST_SUMMARY = 200
};

void journal_connection(const struct ucred *peer)
{
	sd_journal_print(LOG_DEBUG, "connection from uid %u, pid %d", peer->uid, peer->pid);
}

static void add_field(GPtrArray *fields, const char *name, const char *text)
{
	g_autofree char *upper = g_ascii_strup(name, -1), *printable = text_printable(text);

	g_ptr_array_add(fields, g_strconcat(upper, "=", printable, NULL));
}

static void add_member(GPtrArray *fields, const char *key, const json_t *value)
{
	g_autofree char *name = g_strconcat("agentd_", key, NULL);
	g_autoptr(GString) text = g_string_new(json_as_text(value));

	if (!json_as_text(value))
		json_append(text, value);
	add_field(fields, name, text->str);
}

static void add_summary(GPtrArray *fields, const json_t *record)
{
	g_autoptr(GString) text = g_string_new(NULL);

	for (const char *const *key = WORDS("user", "event", "tool", "outcome", "subject"); *key;
	     key++)
		if (json_get_text(record, *key))
			g_string_append_printf(text, "%s%s", text->len ? " " : "",
			                       json_get_text(record, *key));
	g_string_truncate(text, text_cut(text->str, text->len, LONGEST_SUMMARY));
	add_field(fields, "message", text->str);
}

void journal_record(const char *log, const json_t *record, const struct chain_link *before,
                    const struct chain_link *link)
{
	g_autoptr(GPtrArray) fields = g_ptr_array_new_with_free_func(g_free);
	bool denied = text_equal(json_get_text(record, "outcome"), OUTCOME_DENIED);
	const char *key;
	json_t *value;

	add_summary(fields, record);
	g_ptr_array_add(fields, g_strdup_printf("PRIORITY=%d", denied ? LOG_NOTICE : LOG_INFO));
	g_ptr_array_add(fields, g_strdup_printf("AGENTD_SEQ=%" PRId64, link->seq));
	add_field(fields, "agentd_prev", before->hash);
	add_field(fields, "agentd_hash", link->hash);
	add_field(fields, "agentd_log", log);
	json_object_foreach ((json_t *)record, key, value)
		add_member(fields, key, value);

	g_autofree struct iovec *pieces = g_new(struct iovec, fields->len);

	for (size_t i = 0; i < fields->len; i++)
		pieces[i] = (struct iovec){ fields->pdata[i], strlen(fields->pdata[i]) };
	sd_journal_sendv(pieces, fields->len);
}
