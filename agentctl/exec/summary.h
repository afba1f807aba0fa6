/* The few lines that say what a program did, once it has ended. */
#pragma once

#include "common/json.h"

typedef struct Summary Summary;

Summary *summary_new(void);
void summary_free(Summary *summary);
/* One of the audit log's records, made while the program ran. */
void summary_add(Summary *summary, const json_t *record);
/* To stderr. Unless `in_full`, only where the run differed from one outside the jail. */
void summary_print(Summary *summary, const json_t *result, bool in_full);
