#include "agentctl/hosts.h"

#include "agentctl/command.h"
#include "agentctl/toolbox.h"
#include "common/meta.h"

static char *allowed, *forgotten;

static const GOptionEntry flags[] = {
	{ "allow", 0, 0, G_OPTION_ARG_STRING, &allowed, "Allow this host for good", "HOST" },
	{ "forget", 0, 0, G_OPTION_ARG_STRING, &forgotten, "Take this host back", "HOST" },
	{ 0 },
};

static bool run(struct cli *cli, GError **error)
{
	g_autoptr(Toolbox) toolbox = toolbox_open(cli, error);
	json_auto_t *result =
		toolbox ? toolbox_request(toolbox, METHOD_NETWORK,
	                                  json_pack("{s:s*, s:s*, s:b}", "allow", allowed, "forget",
	                                            forgotten, "always", true),
	                                  error)
			: NULL;

	if (result)
		hosts_print(result);
	return result != NULL;
}

const struct command hosts_command = {
	.name = "hosts",
	.summary = "List the hosts that commands may reach; allow or forget one",
	.flags = flags,
	.run = run,
};
