#include "agentctl/command.h"
#include "agentctl/reach.h"
#include "agentctl/relay.h"

static bool run(struct invocation *invocation, GError **error)
{
	return relay(invocation, reach_agent, error);
}

const struct command acp_command = {
	.name = "acp",
	.summary = "Serve the agent on stdio, for an editor",
	.run = run,
};
