/* A status as Prometheus text. docs/operations.md lists the gauges. */
#pragma once

#include "common/json.h"

void metrics_print(const json_t *status);
