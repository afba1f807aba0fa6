#include "agentctl/checkpoints.h"
#include "agentctl/command.h"
#include "common/meta.h"

static gboolean force;
static char *guarded;

static const GOptionEntry flags[] = {
	{ "force", 0, 0, G_OPTION_ARG_NONE, &force,
	  "Go on though files have changed since; undo brings them back" },
	{ "guarded", 0, 0, G_OPTION_ARG_STRING, &guarded,
	  "Have what guards put back after this call", "CALL" },
	{ 0 },
};

static bool run(struct cli *cli, GError **error)
{
	g_autoptr(Toolbox) toolbox = toolbox_open(cli, error);

	if (!toolbox)
		return false;

	json_auto_t *result = checkpoints_rewind(
		toolbox, METHOD_REDO,
		json_pack("{s:o*, s:b}", "guarded", json_from_text(guarded), "force", force),
		error);

	return result;
}

const struct command redo_command = {
	.name = "redo",
	.summary = "Reverse the last undo",
	.flags = flags,
	.run = run,
};
