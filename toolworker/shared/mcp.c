#include "toolworker/shared/mcp.h"

#include "common/tool_names.h"

enum {
	HASH_DIGITS = 8
};

char *mcp_tool_name(const char *server, const char *name)
{
	g_autofree char *whole = g_strcanon(g_strconcat(server, MCP_SEPARATOR, name, NULL),
	                                    TOOL_NAME_CHARACTERS, '_');

	if (strlen(whole) <= LONGEST_TOOL_NAME)
		return g_steal_pointer(&whole);

	g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, name, -1);

	return g_strdup_printf("%.*s_%.*s", LONGEST_TOOL_NAME - HASH_DIGITS - 1, whole, HASH_DIGITS,
	                       hash);
}

/* The first separator in a tool's name must be the one that follows the server's. */
bool mcp_is_server_name(const char *name)
{
	return *name && strlen(name) <= LONGEST_SERVER_NAME &&
	       !name[strspn(name, TOOL_NAME_CHARACTERS)] && !strstr(name, MCP_SEPARATOR) &&
	       !g_str_has_suffix(name, "_");
}

bool mcp_is_variable(const char *text)
{
	return *text != '=' && strchr(text, '=');
}

static bool check_section(const struct mcp_section *section, GError **error)
{
	if (!mcp_is_server_name(section->name))
		return failure(error, "a name has up to %d characters, no __, and no _ at its end",
		               LONGEST_SERVER_NAME);
	if (!section->command)
		return failure(error, "it needs a command");
	if (section->start_timeout == 0)
		return failure(error, "start_timeout must be at least 1");
	for (const char *const *variable = section->env; *variable; variable++)
		if (!mcp_is_variable(*variable))
			return failure(
				error,
				"env: '%s' is not NAME=VALUE; jail.env passes on a variable of yours",
				*variable);
	return true;
}

bool mcp_check_config(const Config *config, GError **error)
{
	if (config->mcp->len > MOST_SERVERS)
		return failure(error, "there are over %d [mcp] sections", MOST_SERVERS);
	for (size_t i = 0; i < config->mcp->len; i++) {
		const struct mcp_section *section = config->mcp->pdata[i];

		if (!check_section(section, error))
			return failure_within(error, "[mcp %s]", section->name);
	}
	return true;
}
