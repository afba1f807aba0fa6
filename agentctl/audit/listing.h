/* The audit log as a table, with a row for each entry. */
#pragma once

#include "agentctl/terminal/table.h"
#include "common/json.h"

/* A table that holds only the headings. */
Table *listing_new(void);
void listing_add(Table *table, const json_t *entry);
