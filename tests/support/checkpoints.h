/* For tests of undo. */
#pragma once

#include "tests/support/agentctl.h"
#include "tests/support/mcp_client.h"
#include "tests/support/processes.h"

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
/* From what `agentctl call --json` printed. */
const char *call_name_of(struct run run);
void run_sql(const char *path, const char *sql);

/* 0 if it has none. */
pid_t keeper_of(const Client *client);
/* Kills all of its toolworker at once, and frees it. */
void crash(Client *client);

/* Gives git a user, too. */
void need_git(Scratch *scratch);
void need_birth_times(Scratch *scratch);
