/* The monitor's line to the proxy, which reports each connection before making it. */
#pragma once

#include "toolworker/host/monitor/session.h"

bool network_order_proxy(struct session *session, GError **error);
