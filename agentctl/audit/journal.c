#include "agentctl/audit/journal.h"

#include <systemd/sd-journal.h>

#include "common/text.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(sd_journal, sd_journal_close)

static char *field(sd_journal *journal, const char *name)
{
	size_t skipped = strlen(name) + 1, length;
	const void *data;

	if (sd_journal_get_data(journal, name, &data, &length) < 0)
		return NULL;
	return g_strndup((const char *)data + skipped, length - skipped);
}

json_t *journal_anchors(const char *log, uid_t writer)
{
	g_autofree char *printable = text_printable(log);
	g_autofree char *about = g_strconcat("AGENTD_LOG=", printable, NULL);
	/* Anyone can log those fields, but the journal itself fills in _UID. */
	g_autofree char *from = g_strdup_printf("_UID=%u", writer);
	g_autoptr(sd_journal) journal = NULL;
	g_autofree char *vouched = NULL; /* the hash that the next newer entry follows */
	json_t *anchors = json_array();

	if (sd_journal_open(&journal, SD_JOURNAL_LOCAL_ONLY) < 0 ||
	    sd_journal_add_match(journal, about, 0) < 0 ||
	    sd_journal_add_match(journal, from, 0) < 0 || sd_journal_seek_tail(journal) < 0)
		return anchors;
	while (sd_journal_previous(journal) > 0) {
		g_autofree char *seq = field(journal, "AGENTD_SEQ");
		g_autofree char *hash = field(journal, "AGENTD_HASH");

		if (seq && hash && !text_equal(hash, vouched))
			json_array_append_new(anchors,
			                      json_pack("{s:I, s:s}", "seq",
			                                (json_int_t)g_ascii_strtoll(seq, NULL, 10),
			                                "hash", hash));
		g_free(vouched);
		vouched = field(journal, "AGENTD_PREV");
	}
	return anchors;
}
