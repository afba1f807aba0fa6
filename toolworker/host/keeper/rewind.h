/* Carrying out a set of changes in the workspace, whole even across a crash. */
#pragma once

#include "common/json.h"
#include "toolworker/host/keeper/journal.h"
#include "toolworker/host/keeper/mirror.h"

/* Both the plan and what was left out of it are changes from how paths are now. */
struct rewind {
	GArray *plan;
	GArray *conflicts; /* paths that are no longer as the step left them; `guard` says how */
	GArray *left;      /* paths that cannot be restored; `guard` says why */
};

void rewind_clear(struct rewind *rewind);
#define auto_rewind __attribute__((cleanup(rewind_clear)))

/* Works out how to reverse the changes, and touches nothing. The plan includes the conflicts. */
struct rewind rewind_plan(struct mirror *mirror, const GArray *changes);
/* What fails moves to `left`, and the rest goes to the journal. The open step of this keeper's that
 * is an undo or a redo is closed over it. */
void rewind_apply(struct mirror *mirror, struct rewind *rewind);
/* Finishes one that a crash cut short. Call it before anything else looks at the workspace. */
void rewind_recover(struct mirror *mirror);
