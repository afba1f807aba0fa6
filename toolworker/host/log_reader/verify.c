#include "toolworker/host/log_reader/verify.h"

#include <inttypes.h>

#include "common/text.h"
#include "toolworker/host/log_reader/records.h"
#include "toolworker/shared/audit/segments.h"

enum {
	MOST_PROBLEMS = 100 /* that are named; the rest are left out */
};

struct check {
	struct log_reader reader;
	struct chain_link head;
	int64_t first, records, torn;
	int64_t segment, line;
	json_t *problems;
	struct chain_link start; /* what the first record followed */
	bool pruned;             /* a record says that audit.keep_days removed all up to that */
};

G_GNUC_PRINTF(2, 3) static void add_problem(struct check *check, const char *format, ...)
{
	g_autofree char *what = FORMAT_ARGUMENTS(format), *file = segment_name(check->segment);

	if (json_array_size(check->problems) < MOST_PROBLEMS)
		json_array_append_new(check->problems,
		                      json_sprintf("%s:%" PRId64 ": %s", file, check->line, what));
}

static void check_link(struct check *check, const struct chain_link *before,
                       const struct chain_link *own)
{
	int64_t expected = check->head.seq + 1;

	if (own->seq == expected + 1)
		add_problem(check, "record %" PRId64 " is missing or out of place", expected);
	else if (own->seq > expected)
		add_problem(check, "records %" PRId64 " to %" PRId64 " are missing or out of place",
		            expected, before->seq);
	else if (own->seq < expected)
		add_problem(check, "record %" PRId64 " is out of place, after record %" PRId64,
		            own->seq, check->head.seq);
	else if (!text_equal(before->hash, check->head.hash))
		add_problem(check,
		            "record %" PRId64 " is not the one that record %" PRId64 " followed",
		            before->seq, own->seq);
}

static bool vouches_for_start(const struct check *check)
{
	static const char mark[] = "\"event\":\"prune\"";
	const struct log_reader *reader = &check->reader;
	json_auto_t *record = memmem(reader->line, reader->length, mark, strlen(mark))
	                              ? json_loadb(reader->line, reader->length, 0, NULL)
	                              : NULL;

	return text_equal(json_get_text(record, "event"), "prune") &&
	       json_get_integer(record, "through") == check->start.seq &&
	       text_equal(json_get_text(record, "through_hash"), check->start.hash);
}

static void check_line(struct check *check, const struct chain_link *anchor)
{
	const struct log_reader *reader = &check->reader;
	struct chain_link before, own;
	enum seal seal = seal_check(reader->line, reader->length, &before, &own);

	if (seal == SEAL_ABSENT) {
		/* A crash leaves part of a record. Only a forger leaves a whole one. */
		json_auto_t *whole = json_loadb(reader->line, reader->length, JSON_ALLOW_NUL, NULL);

		if (whole)
			add_problem(check, "a record has no hash");
		check->torn += !whole;
		return;
	}
	/* Removing the oldest files is how a log is pruned. */
	if (check->records++ == 0 && check->segment > 1)
		check->start = check->head = before;
	check->pruned |= check->start.seq > 0 && vouches_for_start(check);
	check->first = check->first ?: own.seq;
	if (seal == SEAL_BROKEN)
		add_problem(check, "record %" PRId64 " was changed", own.seq);
	check_link(check, &before, &own);
	if (own.seq == anchor->seq && !text_equal(own.hash, anchor->hash))
		add_problem(check, "record %" PRId64 " is not the one in the journal", own.seq);
	if (own.seq > check->head.seq)
		check->head = own;
}

json_t *audit_verify(int folder, const struct chain_link *anchor, GError **error)
{
	json_auto_t *problems = json_array();
	struct check check = { .problems = problems, .segment = 1 };
	g_autoptr(GError) trouble = NULL;

	if (!log_reader_open(&check.reader, folder, (struct log_place){ 0 }, error))
		return NULL;
	while (log_reader_next(&check.reader, &trouble)) {
		check.line = check.segment == check.reader.next.segment ? check.line + 1 : 1;
		check.segment = check.reader.next.segment;
		check_line(&check, anchor);
	}
	log_reader_close(&check.reader);
	if (trouble)
		add_problem(&check, "%s", trouble->message);
	if (anchor->seq > check.head.seq)
		add_problem(&check,
		            "the log ends at record %" PRId64
		            ", but the journal has record %" PRId64,
		            check.head.seq, anchor->seq);
	return json_pack("{s:b, s:I, s:I, s:I, s:s, s:I, s:O, s:b}", "intact",
	                 !json_array_size(problems), "records", (json_int_t)check.records, "first",
	                 (json_int_t)check.first, "last", (json_int_t)check.head.seq, "head",
	                 check.head.hash, "torn", (json_int_t)check.torn, "problems", problems,
	                 "pruned", check.pruned);
}
