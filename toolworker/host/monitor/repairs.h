/* What the keeper's guards do between calls: it goes on record, and is told. */
#pragma once

#include "common/json.h"

/* For the model: who did it, the paths, and the call's label. */
#define REPAIR_NOTE \
	"[guard: %s changed what tools may not, so it was put back: %s. If git now shows it as " \
	"changed, do not commit that difference. The user can have it after all with " \
	"`agentctl redo --guarded %s`.]"

void repairs_take(void *link, json_t *params);
/* Of a change from around a crash, which was left as it is. */
void repairs_take_doubt(void *link, json_t *params);
