#include "toolworker/host/log_reader/records.h"

#include <fcntl.h>
#include <inttypes.h>

#include "common/envelope.h"
#include "common/rpc.h"
#include "common/scope.h"
#include "toolworker/shared/audit/seal.h"
#include "toolworker/shared/audit/segments.h"

enum {
	PAGE_BYTES = 1 << 20,
	BYTES_A_VALUE = 10,      /* at the least, so that a page has a limit in values too */
	LARGEST_SHOWN = 8 << 20, /* a larger record is sent without its arguments */
	DEEPEST_SHOWN = 64,      /* and so is one that nests deeper */
};

bool log_reader_open(struct log_reader *reader, int folder, struct log_place from, GError **error)
{
	*reader = (struct log_reader){ folder, segments_list(folder, error), .next = from };
	while (reader->segments && reader->segments->len > 0 &&
	       g_array_index(reader->segments, int64_t, 0) < from.segment)
		g_array_remove_index(reader->segments, 0);
	return reader->segments != NULL;
}

static bool open_next_file(struct log_reader *reader, GError **error)
{
	int64_t number = g_array_index(reader->segments, int64_t, 0);

	g_array_remove_index(reader->segments, 0);
	g_clear_pointer(&reader->file, fclose);
	if (number != reader->next.segment)
		reader->next = (struct log_place){ number };
	reader->file = fdopen(segment_open(reader->folder, number, O_RDONLY), "r");
	return (reader->file && fseeko(reader->file, reader->next.offset, SEEK_SET) == 0) ||
	       failure_errno(error, "cannot read file %" PRId64 " of the audit log", number);
}

bool log_reader_next(struct log_reader *reader, GError **error)
{
	do {
		ssize_t got =
			reader->file ? getline(&reader->line, &reader->room, reader->file) : 0;
		bool is_whole = got > 0 && reader->line[got - 1] == '\n';

		if (is_whole || (got > 0 && reader->segments->len > 0)) {
			reader->length = got - is_whole;
			reader->next.offset += got;
			return true;
		}
		if (reader->file && ferror(reader->file))
			return failure_errno(error, "cannot read the audit log");
	} while (reader->segments->len > 0 && open_next_file(reader, error));
	return false;
}

void log_reader_close(struct log_reader *reader)
{
	g_clear_pointer(&reader->file, fclose);
	g_clear_pointer(&reader->segments, g_array_unref);
	g_clear_pointer(&reader->line, free);
}

static bool parse_cursor(const char *cursor, struct log_place *place, GError **error)
{
	g_auto(GStrv) parts = g_strsplit(cursor, ":", 2);

	return (g_strv_length(parts) == 2 &&
	        g_ascii_string_to_signed(parts[0], 10, 0, INT64_MAX, &place->segment, NULL) &&
	        g_ascii_string_to_signed(parts[1], 10, 0, INT64_MAX, &place->offset, NULL)) ||
	       failure(error, "the cursor is not one that this method returned");
}

static size_t values_in(const struct log_reader *reader)
{
	struct envelope envelope = { 0 };

	envelope_feed(&envelope, reader->line, reader->length);
	return envelope.values;
}

/* Asked before reading on: a connection that has closed by now has written all its ends. */
static void note_connection(json_t *connections, int folder, const json_t *record)
{
	const char *id = json_get_text(record, "connection");

	if (id && !json_object_get(connections, id))
		json_object_set_new(connections, id, json_boolean(connection_is_open(folder, id)));
}

static bool add_record(json_t *records, json_t *connections, const struct log_reader *reader,
                       const uid_t *uid, GError **error)
{
	json_auto_t *record = json_loadb(reader->line, reader->length, JSON_ALLOW_NUL, NULL);
	json_t *owner = json_object_get(record, "uid");

	if (json_get_integer(record, "v") > AUDIT_VERSION)
		return failure(error, "a newer version of agentd wrote the audit log");
	if (!owner || (uid && json_integer_value(owner) != *uid))
		return true;
	/* The page must fit in a message. */
	if (reader->length > LARGEST_SHOWN || values_in(reader) > RPC_VALUE_LIMIT / 2 ||
	    !json_is_shallow(record, DEEPEST_SHOWN))
		json_object_set_new(record, "arguments",
		                    json_string("too large to send; see the file"));
	note_connection(connections, reader->folder, record);
	json_array_append(records, record);
	return true;
}

json_t *audit_page(int folder, const char *cursor, const uid_t *uid, GError **error)
{
	auto_log_reader struct log_reader reader = { 0 };
	json_auto_t *records = json_array(), *connections = json_object();
	g_autoptr(GError) trouble = NULL;
	struct log_place from = { 0 };
	size_t bytes = 0;

	if ((cursor && !parse_cursor(cursor, &from, error)) ||
	    !log_reader_open(&reader, folder, from, error))
		return NULL;
	while (bytes < PAGE_BYTES && log_reader_next(&reader, &trouble) &&
	       add_record(records, connections, &reader, uid, &trouble))
		bytes += MAX(reader.length + 1, values_in(&reader) * BYTES_A_VALUE);
	if (trouble) {
		g_propagate_error(error, g_steal_pointer(&trouble));
		return NULL;
	}
	return json_pack(
		"{s:O, s:O, s:o, s:b}", "records", records, "open", connections, "cursor",
		json_sprintf("%" PRId64 ":%" PRId64, reader.next.segment, reader.next.offset),
		"more", bytes >= PAGE_BYTES);
}
