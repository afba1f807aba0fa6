/* Listing, showing and taking back what calls changed. */
#pragma once

#include "agentctl/toolbox.h"

/* The newest `most` calls that changed something, oldest first. `conversation` may be null. */
json_t *checkpoints_list(Toolbox *toolbox, const char *conversation, size_t most, GError **error);
void checkpoints_print_call(const json_t *call);

/* With `guarded`, what guards put back in place of what the call changed. */
bool checkpoints_diff_call(Toolbox *toolbox, const char *call, bool guarded, GError **error);
/* Each call that stands and shares `key`, which is "turn" or "conversation", with the last one. */
bool checkpoints_diff_latest(Toolbox *toolbox, const char *conversation, const char *key,
                             GError **error);

/* METHOD_UNDO or METHOD_REDO. Takes `params`, prints what happened, and returns the result. */
json_t *checkpoints_rewind(Toolbox *toolbox, const char *method, json_t *params, GError **error);
