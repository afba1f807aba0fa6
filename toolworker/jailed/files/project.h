/* What a project tells an agent: its instructions, its skills and its branch. */
#pragma once

#include "toolworker/jailed/worker/workspace.h"
#include "toolworker/shared/plan.h"

/* Answers METHOD_PROJECT, which docs/protocol.md describes. */
json_t *project_describe(const Plan *plan, const struct workspace *workspace, const json_t *params);
