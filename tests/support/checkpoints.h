/* For tests of undo. */
#pragma once

#include "tests/support/agentctl.h"
#include "tests/support/mcp_client.h"

/* Every name, type, mode, link target and hash in the workspace, but for names that begin "mine".
 */
const char *tree_of(Scratch *scratch);

/* One of the undo methods, with `params` as JSON with ' for ". Gives the result as JSON text, or
 * "refused: " and why. */
const char *request(Client *client, const char *method, const char *params);
#define undo(client, params) request(client, "agentd/undo", params)
#define redo(client, params) request(client, "agentd/redo", params)
#define assert_done(text) assert_lacks(text, "refused: ")

const char *call_name(const Result *result);
/* Of the one store in the scratch state folder. */
const char *store_path(Scratch *scratch);
