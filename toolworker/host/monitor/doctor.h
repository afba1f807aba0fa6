#pragma once

#include "toolworker/host/monitor/session.h"

/* Builds the real jail, then lists each layer as on, off (by choice) or missing, with the remedy.
 */
void query_doctor(void *owner, json_t *id, json_t *params);
