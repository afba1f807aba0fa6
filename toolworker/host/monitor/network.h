/* The proxy reports each connection before making it. */
#pragma once

#include "common/json.h"

void network_take_connection(void *link, json_t *id, json_t *params);
