#include "common/workspaces.h"

#include "common/files.h"
#include "common/meta.h"
#include "common/socket.h"
#include "common/text.h"

static char *workspace_at(const struct asker *asker, const char *address, GError **error)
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

	json_auto_t *result =
		rpc_call(rpc, "server/discover",
	                 json_pack("{s:{s:s, s:{}, s:o*}}", "_meta",
	                           "io.modelcontextprotocol/protocolVersion", "2026-07-28",
	                           "io.modelcontextprotocol/clientCapabilities", META_UID,
	                           asker->uid ? json_integer(*asker->uid) : NULL),
	                 error);
	const char *workspace = json_as_text(meta_get(result, META_WORKSPACE));

	if (g_error_matches(*error, RPC_ERROR, RPC_DISCONNECTED))
		failure_within(error, "lost the toolworker at %s", address);
	if (g_error_matches(*error, RPC_ERROR, RPC_METHOD_NOT_FOUND))
		g_clear_error(error);
	if (!workspace && !*error)
		failure(error, "%s is not a toolworker's socket", address);
	return g_strdup(workspace);
}

static void clear_served(void *data)
{
	struct served *served = data;

	g_free(served->address);
	g_free(served->workspace);
	g_clear_error(&served->problem);
}

GArray *workspaces_discover(const struct asker *asker, char **addresses, const char *folder)
{
	GArray *all = g_array_new(false, false, sizeof(struct served));

	g_array_set_clear_func(all, clear_served);
	for (; *addresses; addresses++) {
		struct served served = { g_strdup(*addresses) };

		served.workspace = workspace_at(asker, served.address, &served.problem);
		g_array_append_val(all, served);
		if (text_equal(served.workspace, folder))
			break;
	}
	return all;
}

const struct served *workspaces_nearest(const GArray *all, const char *folder)
{
	const struct served *nearest = NULL;

	for (unsigned i = 0; i < all->len; i++) {
		const struct served *served = &g_array_index(all, struct served, i);

		if (served->workspace && path_is_within(folder, served->workspace) &&
		    (!nearest || strlen(served->workspace) > strlen(nearest->workspace)))
			nearest = served;
	}
	return nearest;
}
