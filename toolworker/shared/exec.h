/* A program that a person runs with `agentctl exec`. It takes the way of a tool call, through the
 * log, the policy and the checkpoints, but it is in no catalogue, so no model can call it. */
#pragma once

#include "common/exec.h"
#include "policy/policy.h"
#include "toolworker/tool.h"

extern const struct tool exec_tool;

/* Checks a client's request, and gives the call's arguments. Among them is `command`: the words as
 * bash would need them, for the policy, the log and the person. */
json_t *exec_arguments(json_t *request, GError **error);
/* Those of them that a person or the log is shown. */
json_t *exec_shown_arguments(json_t *arguments);
/* META_STATUS, from the worker's result. */
json_t *exec_status(const json_t *result);
/* It can do all that bash can, so the stricter of [tool exec] and [tool bash] holds. */
struct ruling exec_judge_tool(const Policy *policy);

/* The variables that tell a command that nobody is watching. A person's program lacks them. */
extern const char *const unattended_variables[];
