#include "agentctl/command.h"
#include "agentctl/reach.h"
#include "agentctl/relay.h"

static bool run(struct invocation *invocation, GError **error)
{
	return relay(invocation, reach_tools, error);
}

const struct command mcp_command = {
	.name = "mcp",
	.summary = "Serve the tools on stdio, for another agent",
	.run = run,
};
