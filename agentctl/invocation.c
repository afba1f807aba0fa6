#include "agentctl/invocation.h"

#include "common/files.h"
#include "common/text.h"

void invocation_offer_resuming(struct invocation *invocation, GOptionContext *context)
{
	const GOptionEntry entries[] = {
		{ "continue", 'c', 0, G_OPTION_ARG_NONE, &invocation->resume_latest,
		  "Go on with this workspace's latest conversation" },
		{ "resume", 0, 0, G_OPTION_ARG_STRING, &invocation->resume,
		  "Go on with this conversation", "ID" },
		{ 0 },
	};

	g_option_context_add_main_entries(context, entries, NULL);
}

bool invocation_parse(struct invocation *invocation, GOptionContext *context, int *argc,
                      char ***argv, GError **error)
{
	const GOptionEntry entries[] = {
		{ "workspace", 0, 0, G_OPTION_ARG_FILENAME, &invocation->workspace,
		  "Work in this folder, not the current one", "DIR" },
		{ "socket", 0, 0, G_OPTION_ARG_FILENAME, &invocation->socket,
		  "Use a daemon that is already running", "SOCKET" },
		{ "system", 0, 0, G_OPTION_ARG_NONE, &invocation->system,
		  "Use the system's service" },
		{ "model", 0, 0, G_OPTION_ARG_FILENAME, &invocation->model, "Talk to this model",
		  "NAME" },
		{ "read-only", 0, 0, G_OPTION_ARG_NONE, &invocation->read_only,
		  "Let no tool change the workspace" },
		{ "allow-host", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &invocation->hosts,
		  "Let commands reach this host", "HOST" },
		{ "yes", 0, 0, G_OPTION_ARG_NONE, &invocation->yes,
		  "Approve whatever the policy asks about" },
		{ 0 },
	};

	g_option_context_add_main_entries(context, entries, NULL);
	return options_parse(&invocation->options, context, argc, argv, error);
}

void invocation_override(struct invocation *invocation, const char *key, const char *value)
{
	char ***overrides = &invocation->options.overrides;
	size_t count = *overrides ? g_strv_length(*overrides) : 0;

	*overrides = g_renew(char *, *overrides, count + 2);
	(*overrides)[count] = g_strconcat(key, "=", value, NULL);
	(*overrides)[count + 1] = NULL;
}

static void allow_hosts(struct invocation *invocation)
{
	g_autofree char *before = g_strjoinv(";", (char **)invocation->config->network.allow);
	g_autofree char *added = g_strjoinv(";", invocation->hosts);
	g_autofree char *all = g_strconcat(before, *before ? ";" : "", added, NULL);

	invocation_override(invocation, "network.allow", all);
}

bool invocation_settle(struct invocation *invocation, GError **error)
{
	g_autofree char *named = g_steal_pointer(&invocation->workspace);

	invocation->workspace_named = named;
	invocation->workspace = path_resolve(named ?: ".");
	if (invocation->system && invocation->socket)
		return failure(error, "give --socket or --system, not both");
	if (invocation->resume_latest && invocation->resume)
		return failure(error, "give --continue or --resume, not both");
	if (invocation->system)
		invocation->socket = g_strdup(SYSTEM_SOCKET);
	if (invocation->model)
		invocation_override(invocation, "model.name", invocation->model);
	if (invocation->read_only)
		invocation_override(invocation, "jail.read_only", "true");
	/* To ignore --read-only in silence would be dangerous. */
	if (invocation->socket && (invocation->options.overrides || invocation->hosts))
		return failure(error, "a running daemon keeps its own settings, so -o, --model, "
		                      "--read-only and --allow-host cannot apply to it");
	if (!(invocation->config = config_load(&invocation->options, error)))
		return false;
	if (invocation->hosts)
		allow_hosts(invocation);
	return true;
}

void invocation_clear(struct invocation *invocation)
{
	options_clear(&invocation->options);
	g_clear_pointer(&invocation->config, config_free);
	g_free(invocation->workspace);
	g_free(invocation->socket);
	g_free(invocation->resume);
	g_free(invocation->model);
	g_strfreev(invocation->hosts);
	g_strfreev(invocation->operands);
}
