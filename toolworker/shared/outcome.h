/* How a call ended, as the worker tells the monitor and the monitor tells the log. */
#pragma once

#define OUTCOME_OK "ok"
#define OUTCOME_ERROR "error"
#define OUTCOME_DENIED "denied"
#define OUTCOME_TIMEOUT "timeout"
#define OUTCOME_CANCELLED "cancelled"
/* Not an end: the call has not run, and needs a person's approval. */
#define OUTCOME_ASK "ask"
