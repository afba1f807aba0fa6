#include "common/options.h"

#include <errno.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>

bool options_parse(struct options *options, GOptionContext *context, int *argc, char ***argv,
                   GError **error)
{
	gboolean version = false;
	/* FILENAME means the bytes as typed, whatever the locale. */
	const GOptionEntry entries[] = {
		{ "config", 0, 0, G_OPTION_ARG_FILENAME, &options->config_file,
		  "Read this configuration file after the usual ones", "FILE" },
		{ "state-dir", 0, 0, G_OPTION_ARG_FILENAME, &options->state_dir,
		  "Keep the audit log and the stores here", "DIR" },
		{ "option", 'o', 0, G_OPTION_ARG_FILENAME_ARRAY, &options->overrides,
		  "Set one configuration key", "SECTION.KEY=VALUE" },
		{ "version", 0, 0, G_OPTION_ARG_NONE, &version, "Print the version" },
		{ 0 },
	};

	setlocale(LC_CTYPE, "C.UTF-8");
	g_option_context_add_main_entries(context, entries, NULL);
	if (!g_option_context_parse(context, argc, argv, error))
		return false;
	if (version) {
		printf("%s %s\n", program_invocation_short_name, AGENTD_VERSION);
		exit(EXIT_DONE);
	}
	return true;
}

void options_clear(struct options *options)
{
	g_free(options->config_file);
	g_free(options->state_dir);
	g_strfreev(options->overrides);
}
