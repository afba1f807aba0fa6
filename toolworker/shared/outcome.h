/* How a call ended, as the worker tells the monitor and the monitor tells the log. */
#pragma once

#include "common/json.h"

#define OUTCOME_OK "ok"
#define OUTCOME_ERROR "error"
#define OUTCOME_DENIED "denied"
#define OUTCOME_TIMEOUT "timeout"
#define OUTCOME_CANCELLED "cancelled"
/* Not an end: the call has not run, and needs a person's approval. */
#define OUTCOME_ASK "ask"

#define TOOL_FAILED "Error: Tool '%s' failed: "

/* {outcome, text}. */
json_t *result_new(const char *outcome, const char *format, ...) G_GNUC_PRINTF(2, 3);
