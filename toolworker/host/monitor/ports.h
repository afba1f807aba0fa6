/* Servers in the jail that are shown on the host's loopback. The proxy holds the host's ports. */
#pragma once

#include "toolworker/host/monitor/session.h"

/* Before a command runs: has the proxy take the ports that it does not hold yet. A connection that
 * runs none leaves them to others. */
void ports_open(struct session *session);
/* Answers a METHOD_NETWORK request that has `publish`. */
void ports_publish(struct session *session, const struct request *request);
/* From the worker: {port}. Tells the person how to open it. */
void ports_take_listener(void *link, json_t *params);
/* Those that are open, each as {host, jail}. */
json_t *ports_list(const struct session *session);

void ports_lose_proxy(struct session *session);
void ports_clear(struct session *session);
