#include "agentctl/hosts.h"

#include "agentctl/command.h"
#include "agentctl/toolbox.h"
#include "common/meta.h"

static char **allowed, **forgotten;

static const GOptionEntry flags[] = {
	{ "allow", 0, 0, G_OPTION_ARG_STRING_ARRAY, &allowed, "Allow this host for good", "HOST" },
	{ "forget", 0, 0, G_OPTION_ARG_STRING_ARRAY, &forgotten, "Take this host back", "HOST" },
	{ 0 },
};

static bool change_each(Toolbox *toolbox, const char *how, char **hosts, GError **error)
{
	for (char **host = hosts; host && *host; host++) {
		json_auto_t *result =
			toolbox_request(toolbox, METHOD_NETWORK,
		                        json_pack("{s:s, s:b}", how, *host, "always", true), error);

		if (!result)
			return false;
	}
	return true;
}

static bool run(struct cli *cli, GError **error)
{
	g_autoptr(Toolbox) toolbox = toolbox_open(cli, error);

	if (!toolbox || !change_each(toolbox, "allow", allowed, error) ||
	    !change_each(toolbox, "forget", forgotten, error))
		return false;

	json_auto_t *result = toolbox_request(toolbox, METHOD_NETWORK, NULL, error);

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
