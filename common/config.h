/* Defaults, then agentd.conf in /etc/agentd and in $XDG_CONFIG_HOME/agentd, then --config, then -o.
 * Every value is checked on loading, so reading one cannot fail. */
#pragma once

#include <stdint.h>

#include "common/options.h"

typedef struct Config Config;

Config *config_load(const struct options *options, GError **error);
void config_free(Config *config);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Config, config_free)

/* Text, a choice or a path; null when empty. */
const char *config_text(const Config *config, const char *key);
bool config_flag(const Config *config, const char *key);
int64_t config_number(const Config *config, const char *key);
/* Null-terminated, and never null itself. */
const char *const *config_list(const Config *config, const char *key);

const char *config_state_dir(const Config *config);
/* The folders that are searched for configuration, existing or not, in order. */
const char *const *config_folders(const Config *config);
