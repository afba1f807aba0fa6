#include "agentctl/broadcast.h"
#include "agentctl/command.h"
#include "agentctl/terminal/screen.h"
#include "common/meta_status.h"

static char *user;

static const GOptionEntry flags[] = {
	{ "user", 0, 0, G_OPTION_ARG_STRING, &user, "End all of this user's connections", "USER" },
	{ 0 },
};

static bool run(struct cli *cli, GError **error)
{
	const char *id = cli->operands[0];

	if (g_strv_length(cli->operands) + (user != NULL) != 1)
		return misuse(error, "give one ID from `agentctl status`, or --user");

	json_auto_t *answers = broadcast(
		cli, METHOD_STOP,
		json_pack("{s:o}", id ? "id" : "user", json_from_text(id ?: user)), false, error);
	json_t *workspace, *stopped;
	size_t i, j, count = 0;
	bool all_heard = true;

	if (!answers)
		return false;
	json_array_foreach (json_object_get(answers, "workspaces"), i, workspace) {
		all_heard &= json_get_integer(workspace, "silent") == 0;
		json_array_foreach (json_object_get(workspace, "stopped"), j, stopped) {
			screen_print(stdout, "Stopped %s's %s %s.\n",
			             json_get_text(stopped, "user") ?: "",
			             json_get_text(stopped, "kind") ?: "",
			             json_get_text(stopped, "id") ?: "");
			count++;
		}
	}
	if (id && count > 0)
		return true;
	all_heard &= broadcast_report(answers);
	if (count == 0)
		return failure(error, "nothing that you may stop has the %s %s", id ? "id" : "user",
		               id ?: user);
	return all_heard;
}

const struct command stop_command = {
	.name = "stop",
	.operands = "[ID]",
	.summary = "End a call, a job or a connection, or all of a user's",
	.flags = flags,
	.run = run,
};
