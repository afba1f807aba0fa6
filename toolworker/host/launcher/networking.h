/* Works out a jail's network from the [network] keys. */
#pragma once

#include "toolworker/shared/plan.h"

bool plan_network(Plan *plan, const Config *config, GError **error);
void network_clear(struct network *network);
