/* The hosts that commands may reach, as METHOD_NETWORK lists them. */
#pragma once

#include "common/json.h"

void hosts_print(const json_t *result);
