/* The flags that all three programs take. */
#pragma once

#include "common/error.h"

struct options {
	char *config_file;
	char *state_dir;
	char **overrides; /* SECTION.KEY=VALUE */
};

/* Adds those flags to `context` and parses, leaving the other arguments in `argv`. Exits after
 * --help or --version. */
bool options_parse(struct options *options, GOptionContext *context, int *argc, char ***argv,
                   GError **error);
void options_clear(struct options *options);

#define auto_options __attribute__((cleanup(options_clear)))
