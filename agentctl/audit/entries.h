/* Groups the log's records. An entry is an array: all the records of one call, or one other. */
#pragma once

#include <stdbool.h>

#include "common/json.h"

/* Our own member of a record whose connection is open. It is not printed. */
#define ENTRY_IS_OPEN "agentctl/open"

typedef struct Entries Entries;

Entries *entries_new(void);
void entries_free(Entries *entries);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Entries, entries_free)

void entries_add(Entries *entries, json_t *record);
/* Removes the entries that are complete, and returns them in the order they began. */
json_t *entries_take_ended(Entries *entries);
/* The same, but calls that have no end yet are returned too, and stay. */
json_t *entries_take_all(Entries *entries);

/* The member from the first record that has it. */
json_t *entry_get(const json_t *entry, const char *key);
const char *entry_text(const json_t *entry, const char *key);
/* "interrupted" for a call that has no end; null for an event that has no outcome. */
const char *entry_outcome(const json_t *entry);
