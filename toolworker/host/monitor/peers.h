/* The processes that a monitor has links to: all that each may say unasked, and what follows when
 * one starts or ends. */
#pragma once

#include "toolworker/host/monitor/session.h"

extern const struct link_kind peers[PEERS];
