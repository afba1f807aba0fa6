#include "common/workspaces.h"

#include <glob.h>

#include "common/files.h"
#include "common/meta.h"
#include "common/meta_status.h"
#include "common/socket.h"
#include "common/text.h"

#define SERVICE_SOCKETS "/run/agentd/workspaces/"

static char *stem(const char *path, const char *suffix)
{
	const char *name = strrchr(path, '/');

	return name && g_str_has_suffix(name, suffix)
	               ? g_strndup(name + 1, strlen(name + 1) - strlen(suffix))
	               : NULL;
}

char *workspace_name(const char *address)
{
	return stem(address, ".sock");
}

/* As `systemd-escape --unescape --path` does. */
static char *unescape_path(const char *name)
{
	g_autoptr(GString) path = g_string_new(name);

	g_string_prepend_c(path, '-');
	g_string_replace(path, "-", "/", 0);
	g_string_replace(path, "\\x", "%", 0);
	return g_uri_unescape_string(path->str, NULL);
}

/* Where our units put the workspace behind that address; null if it is not one of theirs. */
static char *workspace_of_unit(const char *address)
{
	g_autofree char *name = workspace_name(address), *folder = NULL;

	if (name && g_str_has_prefix(address, SERVICE_SOCKETS))
		folder = g_build_filename("/srv/agentd", name, NULL);
	else if (name && g_pattern_match_simple("/run/user/*/agentd/workspaces/*", address))
		folder = unescape_path(name);
	return folder ? path_resolve(folder) : NULL;
}

void workspaces_add_configured(GPtrArray *addresses)
{
	__attribute__((cleanup(globfree))) glob_t found = { 0 };

	glob("/etc/agentd/workspaces/*.conf", 0, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		g_autofree char *name = stem(found.gl_pathv[i], ".conf");
		g_autofree char *address = g_strconcat(SERVICE_SOCKETS, name, ".sock", NULL);

		if (!g_ptr_array_find_with_equal_func(addresses, address, g_str_equal, NULL))
			g_ptr_array_add(addresses, g_steal_pointer(&address));
	}
}

static json_t *ask(const struct asker *asker, const char *address, const char *method,
                   GError **error)
{
	int fd = -1;

	if (!socket_connect(address, &fd, error)) {
		failure_within(error, "the toolworker is not running");
		return NULL;
	}

	g_autoptr(Rpc) rpc = rpc_new(asker->loop, fd, fd, NULL, NULL, error);

	if (!rpc)
		return NULL;
	rpc_set_waiter(rpc, asker->wait, asker->context);

	json_t *result = rpc_call(rpc, method,
	                          json_pack("{s:{s:s, s:{}, s:o*}}", "_meta",
	                                    "io.modelcontextprotocol/protocolVersion", "2026-07-28",
	                                    "io.modelcontextprotocol/clientCapabilities", META_UID,
	                                    asker->uid ? json_integer(*asker->uid) : NULL),
	                          error);

	if (g_error_matches(*error, RPC_ERROR, RPC_DISCONNECTED))
		failure_within(error, "lost the toolworker at %s", address);
	return result;
}

/* For a toolworker that is older than METHOD_ACCESS. It answers only its members. */
static json_t *access_by_discovery(const struct asker *asker, const char *address, GError **error)
{
	json_auto_t *result = ask(asker, address, "server/discover", error);

	if (g_error_matches(*error, RPC_ERROR, RPC_METHOD_NOT_FOUND))
		g_clear_error(error);
	return json_pack("{s:O*, s:b}", "workspace", meta_get(result, META_WORKSPACE), "may_use",
	                 result != NULL);
}

static struct served discover(const struct asker *asker, const char *address)
{
	struct served served = { g_strdup(address) };
	json_auto_t *access = ask(asker, address, METHOD_ACCESS, &served.down);

	if (g_error_matches(served.down, RPC_ERROR, RPC_METHOD_NOT_FOUND)) {
		g_clear_error(&served.down);
		access = access_by_discovery(asker, address, &served.down);
	}
	served.workspace = g_strdup(json_get_text(access, "workspace"));
	if (!served.workspace && !served.down)
		failure(&served.down, "%s is not a toolworker's socket", address);
	if (served.down) {
		served.workspace = workspace_of_unit(address);
		return served;
	}
	served.may_use = json_is_true(json_object_get(access, "may_use"));
	served.may_audit = json_is_true(json_object_get(access, "may_audit"));
	return served;
}

static void clear_served(void *data)
{
	struct served *served = data;

	g_free(served->address);
	g_free(served->workspace);
	g_clear_error(&served->down);
}

GArray *workspaces_discover(const struct asker *asker, char **addresses, const char *folder)
{
	GArray *all = g_array_new(false, false, sizeof(struct served));

	g_array_set_clear_func(all, clear_served);
	for (; *addresses; addresses++) {
		struct served served = discover(asker, *addresses);

		g_array_append_val(all, served);
		if (folder && served.may_use && text_equal(served.workspace, folder))
			break;
	}
	return all;
}

static char *why_down(const struct served *served)
{
	return served->workspace ? g_strdup_printf("the workspace %s is down: %s",
	                                           served->workspace, served->down->message)
	                         : g_strdup(served->down->message);
}

/* Two toolworkers may serve one folder, each to its own users. */
static bool is_nearer(const struct served *served, const struct served *other)
{
	return !other || strlen(served->workspace) > strlen(other->workspace) ||
	       (text_equal(served->workspace, other->workspace) &&
	        served->may_use > other->may_use);
}

bool workspaces_nearest(const GArray *all, const char *folder, const struct served **nearest,
                        GError **error)
{
	const struct served *unknown = NULL;

	*nearest = NULL;
	for (unsigned i = 0; i < all->len; i++) {
		const struct served *served = &g_array_index(all, struct served, i);

		if (!served->workspace)
			unknown = unknown ?: served;
		else if (path_is_within(folder, served->workspace) && is_nearer(served, *nearest))
			*nearest = served;
	}
	if (*nearest && (*nearest)->down) {
		g_autofree char *why = why_down(*nearest);

		return failure(error, "%s", why);
	}
	if (*nearest && unknown && !text_equal((*nearest)->workspace, folder))
		return failure(error,
		               "a workspace that may hold %s is down: %s. To work in %s, name it",
		               folder, unknown->down->message, (*nearest)->workspace);
	return true;
}

char *workspace_problem(const struct asker *asker, const struct served *served)
{
	if (served->down)
		return why_down(served);

	g_autoptr(GError) refusal = NULL;
	json_auto_t *result = ask(asker, served->address, "server/discover", &refusal);

	return result ? g_strdup_printf("access to %s has just changed; try again",
	                                served->workspace)
	              : g_strdup(refusal->message);
}
