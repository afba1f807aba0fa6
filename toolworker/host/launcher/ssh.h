/* What the jail gets of ssh with network.ssh_agent: the way to the agent, and the user's files less
 * their keys and all that runs a program. */
#pragma once

#include "toolworker/shared/plan.h"

/* Sets plan->network.ssh_agent. For a plan that has all its writable exposures. */
bool plan_ssh_agent(Plan *plan, const Config *config, GError **error);

/* Adds text by path to found's `files`, for the jail's home, and `etc`; and sentences to its
 * `left_out`. It reads what may hold a secret, so it is for a child of the launcher. */
void ssh_read_settings(const Plan *plan, json_t *found);

/* Gives the keyword, in lower case, and points at its arguments. Null for a line without one. */
char *ssh_line_split(const char *line, const char **arguments);
/* Whether a line of ssh_config(5) may go into the jail as it is. */
bool ssh_line_is_harmless(const char *keyword, const char *arguments);
