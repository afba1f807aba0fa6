/* From the command line, the configuration and the policy files to Settings. */
#pragma once

#include "toolworker/shared/settings.h"

struct arguments {
	struct options options;
	char *workspace; /* may be null */
	char *socket;
	gboolean eager;
	const struct tool *const *tools; /* beyond the built-in ones */
};

Settings *settings_load(const struct arguments *arguments, GError **error);
Settings *settings_ref(Settings *settings);
void settings_unref(Settings *settings);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Settings, settings_unref)
