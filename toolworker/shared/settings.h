/* All that a toolworker works out from its flags and configuration. A connection keeps the settings
 * that it began with, through any reload. */
#pragma once

#include "common/config.h"
#include "policy/policy.h"
#include "toolworker/jailed/worker/dispatcher.h"
#include "toolworker/shared/plan.h"

struct invocation {
	struct options options;
	char *workspace; /* null only under --check */
	char *socket;
	const struct tool *const *tools; /* beyond the built-in ones */
};

typedef struct {
	Config *config;
	Policy *policy;
	Plan *plan;
	GPtrArray *scripts; /* owns the tools from tools.dir */
	Dispatcher *dispatcher;
	char *audit_dir;
} Settings;

Settings *settings_load(const struct invocation *invocation, GError **error);
Settings *settings_ref(Settings *settings);
void settings_unref(Settings *settings);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Settings, settings_unref)
