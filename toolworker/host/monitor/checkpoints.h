/* Having the keeper look at the workspace around each call that may change it. */
#pragma once

#include "toolworker/host/monitor/calls.h"

/* Sets the first checkpoint going, so that it is ready sooner. */
void checkpoints_prepare(struct session *session);

/* These go on to call_run() and to call_conclude(), at once or later. */
void checkpoint_before(struct pending_call *call);
void checkpoint_after(struct pending_call *call);
/* For a call that is being freed. */
void checkpoint_abandon(struct pending_call *call);

/* While a jail has processes running between calls, changes to guarded paths may be theirs. */
void checkpoints_follow_jobs(struct session *session, bool running);

/* From the keeper. */
void checkpoints_lost(struct session *session);
void checkpoints_relay_progress(void *owner, json_t *params);
void checkpoints_record_repair(void *owner, json_t *params);
