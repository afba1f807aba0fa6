/* The jail's name server. It looks nothing up: each name gets an address of its own in
 * 198.18.0.0/15, by which a connection's name is found again. */
#pragma once

#include <netinet/in.h>

#include "policy/hosts.h"

enum {
	LONGEST_QUERY = 1232, /* bytes; the rest is not read */
	MOST_NAMES = 16384,   /* then the oldest gives up its address */
};

typedef struct Names Names;

Names *names_new(void);
void names_free(Names *names);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Names, names_free)

/* Null if no name has that address. */
const char *names_find(const Names *names, struct in_addr address);
/* Null for what deserves no reply. */
GByteArray *dns_answer(Names *names, const uint8_t *query, size_t length);
