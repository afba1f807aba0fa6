#pragma once

#include "toolworker/host/supervisor/build.h"

/* `request` is the worker's: see enum mask_request. Returns whether it was done. */
bool take_freeze_request(const struct build *build, const char *request);
