#include "agentctl/command.h"
#include "agentctl/connect.h"
#include "agentctl/relay.h"

static bool run(struct cli *cli, GError **error)
{
	return relay(cli, connect_tools, NULL, error);
}

const struct command mcp_command = {
	.name = "mcp",
	.summary = "Serve the tools on stdio, for another agent",
	.run = run,
};
