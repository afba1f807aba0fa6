#include "agentctl/checkpoints.h"
#include "agentctl/command.h"
#include "common/meta.h"

static gboolean turn, force;

static const GOptionEntry flags[] = {
	{ "turn", 0, 0, G_OPTION_ARG_NONE, &turn, "Take back the call's whole turn" },
	{ "force", 0, 0, G_OPTION_ARG_NONE, &force,
	  "Go on though files have changed since; redo brings them back" },
	{ 0 },
};

static bool run(struct cli *cli, GError **error)
{
	if (g_strv_length(cli->operands) > 1)
		return misuse(error, "name one call; all those after it are taken back too");

	g_autoptr(Toolbox) toolbox = toolbox_open(cli, error);

	if (!toolbox)
		return false;

	json_auto_t *result = checkpoints_rewind(toolbox, METHOD_UNDO,
	                                         json_pack("{s:o*, s:b, s:b}", "call",
	                                                   json_from_text(*cli->operands), "turn",
	                                                   turn, "force", force),
	                                         error);

	return result;
}

const struct command undo_command = {
	.name = "undo",
	.operands = "[CALL]",
	.summary = "Take back the last call that changed files, or go back to before CALL",
	.flags = flags,
	.run = run,
};
