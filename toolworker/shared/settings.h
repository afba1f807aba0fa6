/* All that the launcher works out from its flags and configuration, and every other process
 * inherits. A connection keeps the settings that it began with, through any reload. */
#pragma once

#include "common/config.h"
#include "policy/policy.h"
#include "toolworker/shared/catalogue.h"
#include "toolworker/shared/plan.h"

typedef struct {
	Config *config;
	Policy *policy;
	Plan *plan;         /* null without --workspace */
	GPtrArray *scripts; /* owns the tools from tools.dir */
	Catalogue *catalogue;
	char *audit_dir;
} Settings;
