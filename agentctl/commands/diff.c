#include "agentctl/checkpoints.h"
#include "agentctl/command.h"

static gboolean turn, guarded;

static const GOptionEntry flags[] = {
	{ "turn", 0, 0, G_OPTION_ARG_NONE, &turn, "Show only the last turn" },
	{ "guarded", 0, 0, G_OPTION_ARG_NONE, &guarded, "Show what guards put back after CALL" },
	{ 0 },
};

static bool run(struct cli *cli, GError **error)
{
	char **calls = cli->operands;

	if (*calls ? turn : guarded)
		return misuse(error, "--guarded needs a call's name, and --turn takes none");

	g_autoptr(Toolbox) toolbox = toolbox_open(cli, error);

	if (toolbox && !*calls)
		return checkpoints_diff_latest(toolbox, NULL, turn ? "turn" : "conversation",
		                               error);
	for (; toolbox && *calls; calls++)
		if (!checkpoints_diff_call(toolbox, *calls, guarded, error))
			return false;
	return toolbox;
}

const struct command diff_command = {
	.name = "diff",
	.operands = "[CALL...]",
	.summary = "Show what calls changed; by default, the last conversation's",
	.flags = flags,
	.run = run,
};
