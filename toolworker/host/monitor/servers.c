#include "toolworker/host/monitor/servers.h"

#include "common/meta.h"
#include "common/text.h"
#include "common/tool_names.h"
#include "toolworker/host/monitor/calls.h"
#include "toolworker/shared/mcp.h"
#include "toolworker/shared/outcome.h"

enum {
	NAMED_START_TIMEOUT = 30,
	LONGEST_COMMAND = 100 << 10,
	LONGEST_DESCRIPTION = 4 << 10,   /* of a tool; the rest is cut */
	LARGEST_DEFINITIONS = 512 << 10, /* of one server, as a model is sent them */
	DEEPEST_SCHEMA = 64,
	LONGEST_NOTICE = 2500,
	MOST_NOTICES = 20,
};

struct server {
	struct session *session;
	const char *name;
	json_t *definition;
	int64_t start_timeout;
	enum {
		UNLISTED,
		LISTING,
		LISTED
	} state;
	struct tool listing;
	GPtrArray *memory; /* of its tools */
	size_t bytes;      /* of its tools' definitions */
};

struct waiting_list {
	struct request request;
	list_handler *again;
};

/* The model is told too, since only our own clients read notices. */
G_GNUC_PRINTF(3, 4)
static void notice(struct session *session, const char *server, const char *format, ...)
{
	g_autofree char *words = FORMAT_ARGUMENTS(format);
	g_autofree char *text = g_strdup_printf("MCP server %.*s: %.*s", LONGEST_TOOL_NAME, server,
	                                        LONGEST_NOTICE, words);

	session->servers.notices = session->servers.notices ?: json_array();
	if (json_array_size(session->servers.notices) < MOST_NOTICES)
		json_array_append_new(session->servers.notices, json_from_text(g_strchomp(text)));
	session_note(session, "[%s]", text);
}

static void add(struct session *session, const char *name, const char *command, json_t *env,
                int64_t start_timeout)
{
	struct server *server = g_new(struct server, 1);
	json_t *definition = json_pack("{s:s, s:o, s:o}", "name", name, "command",
	                               json_from_text(command), "env", env);

	*server =
		(struct server){ session, json_get_text(definition, "name"), definition,
		                 start_timeout, .memory = g_ptr_array_new_with_free_func(g_free) };
	server->listing = (struct tool){ MCP_LISTING, .runs = RUNS_COMMANDS, .data = server };
	g_ptr_array_add(session->servers.all, server);
}

static void server_free(void *data)
{
	struct server *server = data;

	json_decref(server->definition);
	g_ptr_array_unref(server->memory);
	g_free(server);
}

static GPtrArray *all_servers(struct session *session)
{
	const GPtrArray *sections = session->settings->config->mcp;

	if (session->servers.all)
		return session->servers.all;
	session->servers.all = g_ptr_array_new_with_free_func(server_free);
	for (size_t i = 0; i < sections->len; i++) {
		const struct mcp_section *section = sections->pdata[i];
		json_t *env = json_array();

		for (const char *const *variable = section->env; *variable; variable++)
			json_array_append_new(env, json_from_text(*variable));
		add(session, section->name, section->command, env, section->start_timeout);
	}
	return session->servers.all;
}

static bool append_word(GString *command, const char *word)
{
	g_autofree char *quoted = word ? g_shell_quote(word) : NULL;

	if (word)
		g_string_append_printf(command, "%s%s", command->len ? " " : "", quoted);
	return word;
}

static bool read_named(const json_t *named, GString *command, json_t *env, GError **error)
{
	json_t *item;
	size_t i;

	if (!append_word(command, json_get_text(named, "command")))
		return failure(error,
		               "it has no command, and only stdio servers can run in the jail");
	json_array_foreach (json_object_get(named, "args"), i, item)
		if (!append_word(command, json_as_text(item)))
			return failure(error, "its args must be strings");
	json_array_foreach (json_object_get(named, "env"), i, item) {
		const char *name = json_get_text(item, "name"),
			   *value = json_get_text(item, "value");

		if (!name || !*name || strchr(name, '=') || !value)
			return failure(error, "each of its env must have a name and a value");
		json_array_append_new(env, json_sprintf("%s=%s", name, value));
	}
	return command->len + json_footprint(env) <= LONGEST_COMMAND ||
	       failure(error, "its command and env are over %d KiB", LONGEST_COMMAND >> 10);
}

/* Naming a server is running a command, so it is for those whom the policy lets do that. */
static bool may_add(struct session *session, const char *name, GError **error)
{
	const GPtrArray *all = all_servers(session);

	if (policy_judge_tool(session->settings->policy, "bash").verdict != VERDICT_ALLOW)
		return failure(error,
		               "the policy restricts bash, so it must be in an [mcp] section");
	for (size_t i = 0; i < all->len; i++)
		if (text_equal(((struct server *)all->pdata[i])->name, name))
			return failure(error, "there is already a server of that name");
	return all->len < MOST_SERVERS || failure(error, "there are %d already", MOST_SERVERS);
}

void servers_take_named(struct session *session, const json_t *named)
{
	json_t *one;
	size_t i;

	json_array_foreach (named, i, one) {
		const char *given = json_get_text(one, "name") ?: "";
		g_autofree char *name = g_strndup(*given ? given : "server", LONGEST_SERVER_NAME);
		g_autoptr(GString) command = g_string_new(NULL);
		json_auto_t *env = json_array();
		g_autoptr(GError) error = NULL;

		if (!mcp_is_server_name(name))
			g_strcanon(name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS, '-');
		if (read_named(one, command, env, &error) && may_add(session, name, &error))
			add(session, name, command->str, json_incref(env), NAMED_START_TIMEOUT);
		else
			notice(session, name, "it was not started: %s", error->message);
	}
}

/* A model's API would refuse every request for the sake of one such schema. */
static bool check_schema(json_t *schema, GError **error)
{
	json_t *properties = json_object_get(schema, "properties");

	if (!text_equal(json_get_text(schema, "type"), "object") ||
	    (properties && !json_is_object(properties)) || !json_is_shallow(schema, DEEPEST_SCHEMA))
		return failure(error, "its schema is not that of an object, or nests too deep");
	for (const char *const *word = WORDS("oneOf", "anyOf", "allOf", "not", "enum"); *word;
	     word++)
		if (json_object_get(schema, *word))
			return failure(error, "models take no %s at the top of a schema", *word);
	return true;
}

static void *keep(struct server *server, void *block)
{
	g_ptr_array_add(server->memory, block);
	return block;
}

/* Whatever the server hints, its tools count as ones that may change anything. */
static bool adopt(struct server *server, const char *name, json_t *listed, GError **error)
{
	Catalogue *catalogue = server->session->catalogue;
	const char *words = json_get_text(listed, "description") ?: "";
	size_t length = text_cut(words, strlen(words), LONGEST_DESCRIPTION);
	json_t *schema = json_object_get(listed, "inputSchema");

	if (!check_schema(schema, error))
		return false;
	if (catalogue_find(catalogue, name, NULL))
		return failure(error, "there is already a tool of that name");

	size_t bytes = server->bytes + length + json_dumpb(schema, NULL, 0, JSON_COMPACT);

	if (bytes > LARGEST_DEFINITIONS)
		return failure(error, "the server's tools take over %d KiB to describe",
		               LARGEST_DEFINITIONS >> 10);
	server->bytes = bytes;
	json_object_update_missing_new(schema, json_pack("{s:{}}", "properties"));

	struct tool tool = { keep(server, g_strdup(name)), keep(server, g_strndup(words, length)),
		             .runs = RUNS_COMMANDS, .data = server };

	catalogue_adopt(catalogue, keep(server, g_memdup2(&tool, sizeof tool)), schema);
	return true;
}

static void take_tools(struct server *server, const json_t *tools)
{
	const Policy *policy = server->session->settings->policy;
	size_t count = MIN(json_array_size(tools), MOST_SERVER_TOOLS);
	g_auto(GStrv) names = g_new0(char *, count + 1);
	const GPtrArray *all = server->session->servers.all;
	const char *servers[MOST_SERVERS + 1] = { 0 };
	g_autoptr(GError) error = NULL;

	for (size_t i = 0; i < all->len; i++)
		servers[i] = ((const struct server *)all->pdata[i])->name;
	for (size_t i = 0; i < count; i++)
		names[i] = mcp_tool_name(server->name,
		                         json_get_text(json_array_get(tools, i), "name") ?: "");
	if (count == 0)
		return notice(server->session, server->name, "it has no tools");
	/* A slip in the policy would leave the tool that was meant unrestricted. */
	if (!policy_check_servers_tools(policy, server->name, servers, (const char *const *)names,
	                                &error))
		return notice(server->session, server->name, "its tools are left out: %s",
		              error->message);
	for (size_t i = 0; i < count; i++, g_clear_error(&error))
		if (!adopt(server, names[i], json_array_get(tools, i), &error))
			notice(server->session, server->name, "%s is left out: %s", names[i],
			       error->message);
}

static void waiting_list_free(void *data)
{
	struct waiting_list *list = data;

	json_decref(list->request.id);
	json_decref(list->request.params);
	g_free(list);
}

static int resume(sd_event_source *source G_GNUC_UNUSED, void *owner)
{
	struct session *session = owner;
	GQueue *lists = &session->servers.lists;

	for (size_t left = lists->length; left > 0; left--) {
		struct waiting_list *list = g_queue_pop_head(lists);

		list->again(session, list->request.id, list->request.params);
		waiting_list_free(list);
	}
	calls_resume(session);
	return 0;
}

static void on_listed(void *data, json_t *result, const char *notes)
{
	struct server *server = data;
	const char *text = json_get_text(result, "text");
	g_autofree char *label = g_strdup_printf(TOOL_FAILED, MCP_LISTING);

	server->state = LISTED;
	if (text_equal(json_get_text(result, "outcome"), OUTCOME_OK))
		take_tools(server, json_object_get(result, "tools"));
	else
		notice(server->session, server->name, "its tools are left out: %s%s",
		       text + (g_str_has_prefix(text, label) ? strlen(label) : 0), notes);
	/* Not at once, since the list of calls may be being walked. */
	sd_event_add_defer(server->session->loop, NULL, resume, server->session);
}

bool servers_are_listed(struct session *session, const char *tool)
{
	g_autofree char *owner = tool ? mcp_server_of(tool) : NULL;
	const GPtrArray *all = all_servers(session);
	bool listed = true;

	for (size_t i = 0; i < all->len; i++) {
		struct server *server = all->pdata[i];

		if (tool && !text_equal(server->name, owner))
			continue;
		if (server->state == UNLISTED) {
			server->state = LISTING;
			calls_begin_own(session, &server->listing,
			                json_pack("{s:s, s:O, s:I}", "server", server->name,
			                          "command",
			                          json_object_get(server->definition, "command"),
			                          "timeout", (json_int_t)server->start_timeout),
			                on_listed, server);
		}
		listed &= server->state == LISTED;
	}
	return listed;
}

bool servers_admit_list(struct session *session, json_t *id, json_t *params, list_handler *again)
{
	if (servers_are_listed(session, json_as_text(meta_of(params, META_TOOL))))
		return true;
	if (session->servers.lists.length >= MOST_CALLS) {
		rpc_refuse(session->client.rpc, id, RPC_REFUSED,
		           "too many requests are waiting for MCP servers");
		return false;
	}

	struct waiting_list list = { { json_incref(id), json_incref(params) }, again };

	g_queue_push_tail(&session->servers.lists, g_memdup2(&list, sizeof list));
	return false;
}

json_t *servers_definition(const struct session *session, const struct tool *tool)
{
	GPtrArray *all = session->servers.all;

	return all && g_ptr_array_find(all, tool->data, NULL)
	               ? ((const struct server *)tool->data)->definition
	               : NULL;
}

void servers_clear(struct session *session)
{
	g_queue_clear_full(&session->servers.lists, waiting_list_free);
	g_clear_pointer(&session->servers.all, g_ptr_array_unref);
	json_decref(g_steal_pointer(&session->servers.notices));
}
