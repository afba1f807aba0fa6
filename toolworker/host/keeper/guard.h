/* The guards: putting back what would make the user's own tools run a tool's code. */
#pragma once

#include "toolworker/host/keeper/index.h"

/* Reads what the scan left for the guards, and records it or puts it back. After a crash nobody
 * knows whose a change was, so it is left, and added to `doubts`. */
void guards_review(struct index *index, GArray *doubts);
/* The commits that there are now count as the user's. */
void guards_trust_commits(Store *store);
/* A person has chosen to have what was put back, which is the old side of these. */
void guards_accept(Store *store, const GArray *changes);
