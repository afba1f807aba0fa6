/* Steps: who or what each stretch of the journal belongs to. */
#pragma once

#include "common/json.h"
#include "toolworker/host/keeper/mirror.h"

#define STEP_CALL "call"
#define STEP_JOBS "jobs" /* a time in which a jail had processes running between calls */
#define STEP_UNDO "undo"
#define STEP_REDO "redo"

/* `about` has call, uid and user, and perhaps conversation, turn, tool and subject. */
int64_t step_open(Store *store, const char *kind, const json_t *about);
/* Adds "changes" and "put_back" to `report`, unless that is null, as far as there are any. A step
 * with neither is forgotten. */
void step_close(Store *store, int64_t id, json_t *report);
bool step_has_put_back(Store *store, int64_t id);

/* Closes those of keepers that died. Update the mirror first. */
void steps_close_abandoned(struct mirror *mirror);
void steps_close_own(Store *store);
/* Forgets old steps, and more if the store is nearly full. */
void steps_prune(struct mirror *mirror);
