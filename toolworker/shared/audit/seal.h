/* A record's last three members chain it to the one before: `seq`, `prev` and `hash`. The hash is
 * the SHA-256 of the line up to the comma before "hash", so any tool can check it. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

enum {
	AUDIT_VERSION = 1,
	HASH_DIGITS = 64,
};

/* A zeroed link is the start of a chain. */
struct chain_link {
	int64_t seq;
	char hash[HASH_DIGITS + 1];
};

/* Turns `line`, a JSON object, into the record that follows `head`, and moves the head to it. */
void seal_record(GString *line, struct chain_link *head);

enum seal {
	SEAL_WHOLE,
	SEAL_BROKEN, /* the record is not what its hash says */
	SEAL_ABSENT,
};

/* `line` has no line feed. Unless the seal is absent, gives the links that it claims. */
enum seal seal_check(const char *line, size_t length, struct chain_link *before,
                     struct chain_link *own);
