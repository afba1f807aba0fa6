#include "agentctl/command.h"
#include "agentctl/exec/profile.h"
#include "agentctl/terminal/screen.h"
#include "agentctl/toolbox.h"
#include "common/meta.h"

static char *profile_name;

static const GOptionEntry flags[] = {
	{ "profile", 0, 0, G_OPTION_ARG_FILENAME, &profile_name, "Empty this profile's home",
	  "NAME" },
	{ 0 },
};

static bool run(struct cli *cli, GError **error)
{
	g_autoptr(Profile) profile = profile_load(cli, profile_name ?: "none", NULL, error);

	if (profile_name && cli->socket && profile)
		return misuse(error, "a running daemon has no homes for profiles");
	if (!profile || !profile_apply(profile, cli, NULL, error))
		return false;

	g_autoptr(Toolbox) toolbox = toolbox_open(cli, error);
	json_auto_t *result =
		toolbox ? toolbox_request(toolbox, METHOD_RESET_HOME, NULL, error) : NULL;
	g_autofree char *size =
		g_format_size_full(json_get_integer(result, "bytes"), G_FORMAT_SIZE_IEC_UNITS);

	if (result)
		screen_say(stdout, "Emptied the jail's home for %s, which held %s.",
		           cli->config->jail.home_name ?: "this workspace", size);
	return result != NULL;
}

const struct command reset_home_command = {
	.name = "reset-home",
	.summary = "Empty the jail's own home folder and caches",
	.flags = flags,
	.run = run,
};
