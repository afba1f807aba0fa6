/* What happens in a turn, as flat objects with a `type`. The transcript is drawn from them, and
 * `ask --json` prints them, so docs/agentctl.md lists them. */
#pragma once

#include "common/json.h"

/* The event that one of ACP's session updates amounts to; null if it is of no interest. */
json_t *event_from_update(const json_t *update);
