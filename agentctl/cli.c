#include "agentctl/cli.h"

#include "common/files.h"
#include "common/text.h"

void cli_offer_resuming(struct cli *cli, GOptionContext *context)
{
	const GOptionEntry entries[] = {
		{ "continue", 'c', 0, G_OPTION_ARG_NONE, &cli->resume_latest,
		  "Go on with this workspace's latest conversation" },
		{ "resume", 0, 0, G_OPTION_ARG_STRING, &cli->resume, "Go on with this conversation",
		  "ID" },
		{ 0 },
	};

	g_option_context_add_main_entries(context, entries, NULL);
}

bool cli_parse(struct cli *cli, GOptionContext *context, int *argc, char ***argv, GError **error)
{
	const GOptionEntry entries[] = {
		{ "workspace", 0, 0, G_OPTION_ARG_FILENAME, &cli->workspace,
		  "Work in this folder, or in the service's workspace of this name", "DIR" },
		{ "socket", 0, 0, G_OPTION_ARG_FILENAME, &cli->socket,
		  "Use a daemon that is already running", "SOCKET" },
		{ "system", 0, 0, G_OPTION_ARG_NONE, &cli->system, "Use the system's service" },
		{ "remote", 0, 0, G_OPTION_ARG_FILENAME, &cli->remote,
		  "Use the toolworker on this shell command's stdin and stdout", "COMMAND" },
		{ "model", 0, 0, G_OPTION_ARG_FILENAME, &cli->model, "Talk to this model", "NAME" },
		{ "read-only", 0, 0, G_OPTION_ARG_NONE, &cli->read_only,
		  "Let no tool change the workspace" },
		{ "allow-host", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &cli->hosts,
		  "Let commands reach this host", "HOST" },
		{ "host-port", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &cli->host_ports,
		  "Let commands reach this port of your localhost", "PORT" },
		{ "publish", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &cli->published,
		  "Show this port of the jail on your localhost", "PORT" },
		{ "yes", 0, 0, G_OPTION_ARG_NONE, &cli->yes,
		  "Approve whatever the policy asks about" },
		{ 0 },
	};

	g_option_context_add_main_entries(context, entries, NULL);
	return options_parse(&cli->options, context, argc, argv, error);
}

void cli_override(struct cli *cli, const char *key, const char *value)
{
	char ***overrides = &cli->options.overrides;
	size_t count = *overrides ? g_strv_length(*overrides) : 0;

	*overrides = g_renew(char *, *overrides, count + 2);
	(*overrides)[count] = g_strconcat(key, "=", value, NULL);
	(*overrides)[count + 1] = NULL;
}

static void extend_list(struct cli *cli, const char *key, const char *const *configured,
                        char **more)
{
	if (!more)
		return;

	g_autofree char *before = g_strjoinv(";", (char **)configured);
	g_autofree char *added = g_strjoinv(";", more);
	g_autofree char *all = g_strconcat(before, *before ? ";" : "", added, NULL);

	cli_override(cli, key, all);
}

static bool settle_remote(struct cli *cli, GError **error)
{
#define PREFIX(section, keys) #section ".",
	static const char *const toolworkers[] = { TOOLWORKER_SECTIONS(PREFIX) };

	if (cli->socket || cli->workspace_named)
		return failure(error, "the --remote command says which toolworker and workspace to "
		                      "use, so --socket, --system and --workspace cannot apply");
	for (char **override = cli->options.overrides; override && *override; override++)
		for (size_t i = 0; i < G_N_ELEMENTS(toolworkers); i++)
			if (g_str_has_prefix(*override, toolworkers[i]))
				return failure(
					error,
					"a remote toolworker keeps its own settings, so %.*s "
					"cannot be set from here",
					(int)strcspn(*override, "="), *override);

	/* Many machines have a workspace at the same path, and --continue must not mix them up. */
	g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, cli->remote, -1);

	g_free(cli->options.state_dir);
	cli->options.state_dir = g_strdup_printf("%s/remote/%.16s", cli->config->state_dir, hash);
	return true;
}

bool cli_settle(struct cli *cli, GError **error)
{
	cli->workspace_named = cli->workspace;
	cli->workspace = path_resolve(cli->workspace_named ?: ".");
	if (cli->system && cli->socket)
		return failure(error, "give --socket or --system, not both");
	if (cli->resume_latest && cli->resume)
		return failure(error, "give --continue or --resume, not both");
	if (cli->system)
		cli->socket = g_strdup(SYSTEM_SOCKET);
	if (cli->model)
		cli_override(cli, "model.name", cli->model);
	if (cli->read_only)
		cli_override(cli, "jail.read_only", "true");
	/* To ignore --read-only in silence would be dangerous. */
	if (cli->socket &&
	    (cli->options.overrides || cli->hosts || cli->host_ports || cli->published))
		return failure(
			error,
			"a running daemon keeps its own settings, so -o, --model, "
			"--read-only, --allow-host, --host-port and --publish cannot apply to it");
	if (!(cli->config = config_load(&cli->options, error)))
		return false;
	extend_list(cli, "network.allow", cli->config->network.allow, cli->hosts);
	extend_list(cli, "network.host_ports", cli->config->network.host_ports, cli->host_ports);
	extend_list(cli, "network.publish", cli->config->network.publish, cli->published);
	return !cli->remote || settle_remote(cli, error);
}

void cli_clear(struct cli *cli)
{
	options_clear(&cli->options);
	g_clear_pointer(&cli->config, config_free);
	g_free(cli->workspace);
	g_free(cli->workspace_named);
	g_free(cli->socket);
	g_free(cli->remote);
	g_free(cli->resume);
	g_free(cli->model);
	g_strfreev(cli->hosts);
	g_strfreev(cli->host_ports);
	g_strfreev(cli->published);
	g_strfreev(cli->operands);
}
