#include "agentctl/checkpoints.h"
#include "agentctl/command.h"
#include "common/meta.h"

static gboolean turn, force, dry_run;
static char **except;

static const GOptionEntry flags[] = {
	{ "turn", 0, 0, G_OPTION_ARG_NONE, &turn, "Take back the call's whole turn" },
	{ "force", 0, 0, G_OPTION_ARG_NONE, &force,
	  "Go on though files have changed since; redo brings them back" },
	{ "dry-run", 0, 0, G_OPTION_ARG_NONE, &dry_run,
	  "Show what it would change, and change nothing" },
	{ "except", 0, 0, G_OPTION_ARG_STRING_ARRAY, &except,
	  "Leave this file or folder, as `changes` names it, as it is", "PATH" },
	{ 0 },
};

static bool run(struct cli *cli, GError **error)
{
	if (g_strv_length(cli->operands) > 1)
		return misuse(error, "name one call; all those after it are taken back too");

	g_autoptr(Toolbox) toolbox = toolbox_open(cli, error);

	if (!toolbox)
		return false;

	json_t *params =
		json_pack("{s:o*, s:b, s:b, s:b, s:[]}", "call", json_from_text(*cli->operands),
	                  "turn", turn, "force", force, "dry_run", dry_run, "except");

	for (char **path = except; path && *path; path++)
		json_array_append_new(json_object_get(params, "except"), json_from_text(*path));

	json_auto_t *result = checkpoints_rewind(toolbox, METHOD_UNDO, params, error);

	return result;
}

const struct command undo_command = {
	.name = "undo",
	.operands = "[CALL]",
	.summary = "Take back the last call that changed files, or go back to before CALL",
	.flags = flags,
	.run = run,
};
