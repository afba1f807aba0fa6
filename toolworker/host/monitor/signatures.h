/* Whether the user's ssh-agent may sign for the jail. */
#pragma once

#include "toolworker/host/monitor/session.h"

/* From the proxy: {key, comment}, with the `user` of a login or the `namespace` of a signed file.
 */
void signatures_take_request(void *link, json_t *id, json_t *params);
