#include "agentctl/command.h"
#include "agentctl/connect.h"
#include "agentctl/stored.h"
#include "agentctl/terminal/screen.h"
#include "agentctl/terminal/table.h"
#include "agentctl/terminal/wording.h"
#include "common/text.h"

static gboolean json, all;
static char **doomed;

static const GOptionEntry flags[] = {
	{ "all", 0, 0, G_OPTION_ARG_NONE, &all, "List those of every workspace" },
	{ "json", 0, 0, G_OPTION_ARG_NONE, &json, "Print one conversation a line, as JSON" },
	{ "delete", 0, 0, G_OPTION_ARG_STRING_ARRAY, &doomed, "Delete this conversation", "ID" },
	{ 0 },
};

static void print_table(const json_t *sessions)
{
	g_autoptr(Table) table = table_new();
	json_t *session;
	size_t i;

	table_row(table);
	table_cell(table, BOLD "ID");
	table_cell(table, BOLD "UPDATED");
	if (all)
		table_cell(table, BOLD "WORKSPACE");
	table_cell(table, BOLD "TITLE");
	json_array_foreach (sessions, i, session) {
		g_autofree char *updated = local_time_text(json_get_text(session, "updatedAt"));

		table_row(table);
		table_cell(table, "%.8s", json_get_text(session, "sessionId") ?: "");
		table_cell(table, DIM "%s", updated);
		if (all)
			table_cell(table, "%s", json_get_text(session, "cwd") ?: "");
		table_cell(table, "%s", json_get_text(session, "title") ?: "");
	}
	table_print(table, CUT_CELLS);
}

static bool list(Link *agent, const char *workspace, GError **error)
{
	json_auto_t *sessions = stored_list(agent, workspace, error);

	if (!sessions)
		return false;
	if (json)
		for (size_t i = 0; i < json_array_size(sessions); i++)
			screen_print_json(json_array_get(sessions, i));
	else if (json_array_size(sessions) > 0)
		print_table(sessions);
	else if (workspace)
		screen_say(stderr,
		           "No conversation is stored for this workspace; --all lists the others.");
	else
		screen_say(stderr, "No conversation is stored.");
	return true;
}

static bool delete_one(Link *agent, const char *id, GError **error)
{
	json_auto_t *session = stored_find(agent, id, error);

	if (!session)
		return false;

	json_auto_t *result =
		link_call(agent, "session/delete",
	                  json_pack("{s:O}", "sessionId", json_object_get(session, "sessionId")),
	                  NULL, error);

	return result;
}

static bool run(struct cli *cli, GError **error)
{
	g_autoptr(Link) agent = connect_agent_link(cli, NULL, NULL, error);

	if (!agent)
		return false;
	for (char **id = doomed; id && *id; id++)
		if (!delete_one(agent, *id, error))
			return false;
	if (doomed)
		return true;
	if (all)
		return list(agent, NULL, error);

	g_autofree char *workspace = choose_workspace(cli, agent, error);

	return workspace && list(agent, workspace, error);
}

const struct command sessions_command = {
	.name = "sessions",
	.summary = "List the stored conversations, newest first",
	.flags = flags,
	.jailless = true,
	.run = run,
};
