#pragma once

#include "agentctl/cli.h"
#include "common/json.h"

/* May change a request of the client's. If it fails, the client gets the error in place of a reply.
 */
typedef bool request_editor(const struct cli *cli, json_t *request, GError **error);

/* Joins stdin and stdout to the daemon that `open_daemon` connects to, until that daemon hangs up.
 * `edit`, unless null, sees each request of ordinary size. */
bool relay(const struct cli *cli, bool (*open_daemon)(const struct cli *, int *fd, GError **),
           request_editor *edit, GError **error);
