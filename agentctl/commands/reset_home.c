#include "agentctl/command.h"
#include "agentctl/terminal/screen.h"
#include "agentctl/toolbox.h"
#include "common/meta.h"

static bool run(struct cli *cli, GError **error)
{
	g_autoptr(Toolbox) toolbox = toolbox_open(cli, error);
	json_auto_t *result =
		toolbox ? toolbox_request(toolbox, METHOD_RESET_HOME, NULL, error) : NULL;
	g_autofree char *size =
		g_format_size_full(json_get_integer(result, "bytes"), G_FORMAT_SIZE_IEC_UNITS);

	if (result)
		screen_say(stdout, "Emptied the jail's home for this workspace, which held %s.",
		           size);
	return result != NULL;
}

const struct command reset_home_command = {
	.name = "reset-home",
	.summary = "Empty the jail's own home folder and caches",
	.run = run,
};
