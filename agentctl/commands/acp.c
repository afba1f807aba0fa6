#include "agentctl/command.h"
#include "agentctl/connect.h"
#include "agentctl/relay.h"

static bool run(struct cli *cli, GError **error)
{
	return relay(cli, connect_agent, error);
}

const struct command acp_command = {
	.name = "acp",
	.summary = "Serve the agent on stdio, for an editor",
	.run = run,
};
