/* The audit log as a table, with a row for each entry. */
#pragma once

#include "common/json.h"

typedef struct Listing Listing;

Listing *listing_new(void);
void listing_free(Listing *listing);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Listing, listing_free)

void listing_add(Listing *listing, const json_t *entry);
/* Prints the rows added since the last time, in columns that line up with the earlier ones. */
void listing_print(Listing *listing, int columns);
