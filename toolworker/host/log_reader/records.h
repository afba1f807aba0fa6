/* Reading the audit log a line at a time, across its files, while others append to it. */
#pragma once

#include <stdio.h>

#include "common/error.h"
#include "common/json.h"

/* A zeroed place is the start of the log. */
struct log_place {
	int64_t segment;
	int64_t offset;
};

struct log_reader {
	int folder;
	GArray *segments;
	FILE *file;
	size_t room;

	char *line; /* without its line feed */
	size_t length;
	struct log_place next;
};

bool log_reader_open(struct log_reader *reader, int folder, struct log_place from, GError **error);
/* False at the end, which a line still being written counts as; or with an error. */
bool log_reader_next(struct log_reader *reader, GError **error);
void log_reader_close(struct log_reader *reader);

#define auto_log_reader __attribute__((cleanup(log_reader_close)))

/* The next page of records: {records, cursor, more}. Only those of `*uid`, unless that is null. */
json_t *audit_page(int folder, const char *cursor, const uid_t *uid, GError **error);
