#include "agentctl/checkpoints.h"
#include "agentctl/command.h"
#include "agentctl/terminal/screen.h"

enum {
	USUAL_COUNT = 20
};

static gboolean json, all;

static const GOptionEntry flags[] = {
	{ "all", 0, 0, G_OPTION_ARG_NONE, &all, "List every one, not the last 20" },
	{ "json", 0, 0, G_OPTION_ARG_NONE, &json, "Print one call a line, as JSON" },
	{ 0 },
};

static bool run(struct cli *cli, GError **error)
{
	g_autoptr(Toolbox) toolbox = toolbox_open(cli, error);
	json_auto_t *calls =
		toolbox ? checkpoints_list(toolbox, NULL, all ? SIZE_MAX : USUAL_COUNT, error)
			: NULL;
	bool is_here = !cli->socket && !cli->remote;

	for (size_t i = 0; i < json_array_size(calls); i++)
		(json ? screen_print_json : checkpoints_print_call)(json_array_get(calls, i));
	if (calls && json_array_size(calls) == 0 && !json)
		screen_say(stderr, "No call has changed the workspace%s%s.", is_here ? " " : "",
		           is_here ? cli->workspace : "");
	return calls;
}

const struct command changes_command = {
	.name = "changes",
	.summary = "List the calls that changed files, newest last",
	.flags = flags,
	.run = run,
};
