#pragma once

#include "toolworker/jailed/worker/call.h"

/* Makes a server's result the call's own: text that is cut as a command's is, and one image. */
void content_present(struct call *call, const json_t *result);
