#include "toolworker/shared/audit/seal.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define SEQ ",\"seq\":"
#define HASH ",\"hash\":\""

enum {
	LONGEST_SEAL = 192
};

void seal_record(GString *line, struct chain_link *head)
{
	g_string_truncate(line, line->len - strlen("}"));
	g_string_append_printf(line, SEQ "%" PRId64 ",\"prev\":\"%s\"", ++head->seq, head->hash);

	g_autofree char *hash =
		g_compute_checksum_for_string(G_CHECKSUM_SHA256, line->str, line->len);

	g_strlcpy(head->hash, hash, sizeof head->hash);
	g_string_append_printf(line, HASH "%s\"}\n", hash);
}

static bool read_seal(const char *text, struct chain_link *before, struct chain_link *own)
{
	char *rest;
	int end = 0;

	*before = (struct chain_link){ 0 };
	own->seq = g_ascii_strtoll(text + strlen(SEQ), &rest, 10);
	if (own->seq < 1 || own->seq == INT64_MAX)
		return false;
	before->seq = own->seq - 1;
	if (sscanf(rest, ",\"prev\":\"%64[0-9a-f]\"" HASH "%64[0-9a-f]\"}%n", before->hash,
	           own->hash, &end) != 2)
		sscanf(rest, ",\"prev\":\"\"" HASH "%64[0-9a-f]\"}%n", own->hash, &end);
	return end > 0 && !rest[end] && strlen(own->hash) == HASH_DIGITS;
}

enum seal seal_check(const char *line, size_t length, struct chain_link *before,
                     struct chain_link *own)
{
	size_t tail_length = MIN(length, LONGEST_SEAL);
	g_autofree char *tail = g_strndup(line + length - tail_length, tail_length);
	const char *seal = g_strrstr(tail, SEQ);

	if (!seal || strlen(tail) != tail_length || !read_seal(seal, before, own))
		return SEAL_ABSENT;

	size_t hashed = length - strlen(HASH "\"}") - HASH_DIGITS;
	g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, line, hashed);

	return strcmp(hash, own->hash) == 0 ? SEAL_WHOLE : SEAL_BROKEN;
}
