/* The time that counts against a call's timeout. It stands still while a command waits for a
 * person. The worker sets it, and the runners that it forks read it. */
#pragma once

#include "common/error.h"

bool stopwatch_init(GError **error);
void stopwatch_pause(bool paused);
/* In microseconds. */
int64_t stopwatch_now(void);
