/* From the worker's reply to the client's result. Only what is checked here gets through. */
#pragma once

#include "toolworker/host/monitor/calls.h"

/* Whether it is the end of a call that ran. */
bool result_is_well_formed(json_t *result);
json_t *result_for_client(const struct pending_call *call, json_t *result);
