#include "agentd/conversation/toolbox.h"

#include "agentd/conversation/approval.h"
#include "agentd/conversation/history.h"
#include "common/files.h"
#include "common/meta.h"
#include "common/meta_acp.h"
#include "common/meta_status.h"
#include "common/socket.h"
#include "common/text.h"
#include "common/workspaces.h"

enum {
	/* Live output is dropped while this much is still on its way to the client. */
	OUTPUT_BACKLOG_LIMIT = 1 << 20
};

static void on_progress(void *owner, json_t *params)
{
	Toolbox *toolbox = owner;
	json_t *id = json_object_get(params, "progressToken");
	json_t *output = json_object_get(params, "message");

	if (!json_is_string(output) || rpc_backlog(toolbox->caller->rpc) > OUTPUT_BACKLOG_LIMIT)
		return;
	for (unsigned i = 0; i < toolbox->running->len; i++) {
		const struct call *call = toolbox->running->pdata[i];

		if (json_equal(id, json_object_get(call->view, "toolCallId")))
			caller_update(toolbox->caller, "tool_call_update",
			              json_pack("{s:O, s:{s:O}}", "toolCallId", id, "_meta",
			                        ACP_META_OUTPUT, output));
	}
}

static void on_elicitation(void *owner, json_t *id, json_t *params)
{
	Toolbox *toolbox = owner;
	json_int_t request = json_get_integer(json_object_get(params, "_meta"), META_REQUEST);
	struct call *asking = NULL;

	for (unsigned i = 0; i < toolbox->running->len; i++)
		if (((struct call *)toolbox->running->pdata[i])->request == request)
			asking = toolbox->running->pdata[i];
	approval_seek(toolbox, asking, id, params);
}

static void on_put_back(void *toolbox, json_t *params)
{
	caller_notice(
		((Toolbox *)toolbox)->caller,
		"A guarded file changed while a background job ran, and was put back: %s. If that was you, keep it "
		"with Ctrl-G in the chat, or `agentctl redo --guarded %s`.",
		json_get_text(params, "put_back") ?: "", json_get_text(params, "call") ?: "");
}

static void on_notice(void *toolbox, json_t *params)
{
	caller_notice(((Toolbox *)toolbox)->caller, "%s", json_get_text(params, "text") ?: "");
}

static void on_ping(void *toolbox, json_t *id, json_t *params G_GNUC_UNUSED)
{
	rpc_reply(((Toolbox *)toolbox)->rpc, id, json_object());
}

/* Otherwise the turn would go on, over a new connection. */
static void on_stopped(void *owner, json_t *params)
{
	struct caller *caller = ((Toolbox *)owner)->caller;

	caller_notice(caller, "The toolworker ended this conversation's connection: %.200s.",
	              json_get_text(params, "reason") ?: "");
	caller->halt = MAX(caller->halt, HALT_AFTER_CALLS);
}

static void on_closed(void *toolbox, const char *why)
{
	g_free(((Toolbox *)toolbox)->lost);
	((Toolbox *)toolbox)->lost = g_strdup(why);
}

static const struct rpc_method methods[] = {
	{ "notifications/progress", .notification = on_progress },
	{ "elicitation/create", .request = on_elicitation },
	{ METHOD_PUT_BACK, .notification = on_put_back },
	{ METHOD_NOTICE, .notification = on_notice },
	{ "ping", .request = on_ping },
	{ METHOD_STOPPED, .notification = on_stopped },
	{ 0 },
};

bool toolbox_check(const Toolbox *toolbox, GError **error)
{
	return !toolbox->lost ||
	       failure(error, "lost the toolworker at %s: %s", toolbox->address, toolbox->lost);
}

bool toolbox_is_current(const Toolbox *toolbox)
{
	return meta_get(toolbox->greeting, META_READ_ONLY);
}

json_t *toolbox_request(Toolbox *toolbox, const char *method, json_t *params, GError **error)
{
	g_autoptr(GError) why = NULL;
	json_t *result = rpc_call(toolbox->rpc, method, params, &why);

	if (why && (why->code != RPC_DISCONNECTED || toolbox_check(toolbox, error)))
		failure(error, "%s", why->message);
	return result;
}

static bool dial(Toolbox *toolbox, GError **error)
{
	static const struct rpc_service service = { methods, .closed = on_closed };
	auto_fd int fd = -1;
	struct ucred peer;

	if (!socket_connect(toolbox->address, &fd, error) || !socket_peer(fd, &peer, error))
		return failure_within(error, "the toolworker is not running");
	/* No file's mode guards an abstract address: anyone may take it once its owner has gone. */
	if (toolbox->address[0] == '@' && peer.uid != getuid() && peer.uid != 0)
		return failure(error, "another user is listening at %s", toolbox->address);

	int taken = g_steal_fd(&fd);

	g_clear_pointer(&toolbox->rpc, rpc_free);
	toolbox->rpc = rpc_new(toolbox->caller->loop, taken, taken, &service, toolbox, error);
	if (!toolbox->rpc)
		return false;
	rpc_set_waiter(toolbox->rpc, caller_wait_unless_halted, toolbox->caller);
	g_clear_pointer(&toolbox->lost, g_free);
	return true;
}

static bool greet(Toolbox *toolbox, GError **error)
{
	json_auto_t *greeting = toolbox_request(
		toolbox, "initialize",
		json_pack("{s:s, s:{s:{}}, s:{s:s, s:s}, s:{s:b, s:I, s:s, s:O*}}",
	                  "protocolVersion", "2025-11-25", "capabilities", "elicitation",
	                  "clientInfo", "name", "agentd", "version", AGENTD_VERSION, "_meta",
	                  META_HANG_UP, true, META_UID, (json_int_t)toolbox->caller->uid,
	                  META_CONVERSATION, toolbox->caller->session, META_SERVERS,
	                  toolbox->caller->servers),
		error);
	const char *workspace = json_get_text(json_object_get(greeting, "_meta"), META_WORKSPACE);

	if (!greeting)
		return false;
	if (!text_equal(workspace, toolbox->workspace))
		return failure(error, "the toolworker at %s now serves %s, not %s",
		               toolbox->address, workspace ?: "nothing", toolbox->workspace);
	json_decref(toolbox->greeting);
	toolbox->greeting = json_incref(greeting);
	rpc_notify(toolbox->rpc, "notifications/initialized", NULL);
	return true;
}

void toolbox_report(Toolbox *toolbox)
{
	json_t *text;
	size_t i;

	json_array_foreach (toolbox->notices, i, text)
		rpc_notify(toolbox->caller->rpc,
		           toolbox->caller->servers ? CALLER_WARNING : ACP_NOTICE,
		           json_pack("{s:s, s:o}", "sessionId", toolbox->caller->session, "text",
		                     json_from_text(json_as_text(text) ?: "")));
	json_array_clear(toolbox->notices);
}

static bool list_tools(Toolbox *toolbox, GError **error)
{
	json_auto_t *list = toolbox_request(toolbox, "tools/list", NULL, error);

	if (!list)
		return false;
	json_array_extend(toolbox->notices, meta_get(list, META_NOTICES));
	if (toolbox->caller->servers && !toolbox_is_current(toolbox))
		json_array_append_new(
			toolbox->notices,
			json_string("This toolworker is too old to run MCP servers."));
	if (toolbox->tools) /* at first, the client does not know the session yet */
		toolbox_report(toolbox);
	json_decref(toolbox->tools);
	toolbox->tools = json_incref(json_object_get(list, "tools"));
	return true;
}

bool toolbox_revive(Toolbox *toolbox, GError **error)
{
	if (toolbox->rpc && !toolbox->lost)
		return true;
	if (dial(toolbox, error) && greet(toolbox, error) && list_tools(toolbox, error))
		return true;
	g_clear_pointer(&toolbox->rpc, rpc_free);
	return false;
}

static void explain_none(const struct asker *asker, const GArray *all, const char *cwd,
                         GError **error)
{
	g_autoptr(GString) why = g_string_new(NULL);

	for (unsigned i = 0; i < all->len; i++) {
		const struct served *served = &g_array_index(all, struct served, i);
		g_autofree char *problem =
			served->may_use ? NULL : workspace_problem(asker, served);

		g_string_append(why, i ? "; " : "");
		if (problem)
			g_string_append(why, problem);
		else
			g_string_append_printf(why, "%s is outside the workspace %s", cwd,
			                       served->workspace);
	}
	failure(error, "%s", why->len ? why->str : "agentd knows no toolworker; see agent.workers");
}

Toolbox *toolbox_open(char **addresses, const char *cwd, struct caller *caller, GError **error)
{
	const struct asker asker = { caller->loop, caller_wait_unless_halted, caller,
		                     &caller->uid };
	g_autofree char *resolved = path_resolve(cwd);
	g_autoptr(GArray) all = workspaces_discover(&asker, addresses, resolved);
	const struct served *nearest;

	if (!workspaces_nearest(all, resolved, &nearest, error))
		return NULL;
	if (!nearest) {
		explain_none(&asker, all, cwd, error);
		return NULL;
	}

	g_autoptr(Toolbox) toolbox = g_new(Toolbox, 1);

	*toolbox = (Toolbox){
		.caller = caller,
		.address = g_strdup(nearest->address),
		.workspace = g_strdup(nearest->workspace),
		.notices = json_array(),
		.running = g_ptr_array_new(),
		.approved = json_array(),
	};
	return toolbox_revive(toolbox, error) ? g_steal_pointer(&toolbox) : NULL;
}

void toolbox_free(Toolbox *toolbox)
{
	g_clear_pointer(&toolbox->rpc, rpc_free);
	g_free(toolbox->address);
	g_free(toolbox->workspace);
	g_free(toolbox->lost);
	json_decref(toolbox->greeting);
	json_decref(toolbox->tools);
	json_decref(toolbox->notices);
	g_ptr_array_unref(toolbox->running);
	json_decref(toolbox->approved);
	g_free(toolbox);
}

json_t *toolbox_find(const Toolbox *toolbox, const char *name)
{
	json_t *tool;
	size_t i;

	json_array_foreach (toolbox->tools, i, tool)
		if (text_equal(json_get_text(tool, "name"), name))
			return tool;
	return NULL;
}

static void on_result(void *context, json_t *result, const GError *error)
{
	struct call *call = context;

	call->request = 0;
	if (result)
		call->result = json_incref(result);
	else if (error->code == RPC_DISCONNECTED)
		call->result = interrupted_result("the connection to the toolworker was lost");
	else if (g_str_has_prefix(error->message, "Error: "))
		call->result = failed_result("error", "%s", error->message);
	else
		call->result = failed_result("error", "Error: Tool '%s' failed: %s", call->name,
		                             error->message);
}

void toolbox_start(Toolbox *toolbox, struct call *call, const char *turn)
{
	if (toolbox->read_only && !toolbox_is_current(toolbox)) {
		call->result = failed_result(
			"error", "Error: Not run: this toolworker is too old for plan mode.");
		return;
	}
	call->request =
		rpc_request(toolbox->rpc, "tools/call",
	                    json_pack("{s:s, s:O, s:{s:O*, s:s*, s:b}}", "name", call->name,
	                              "arguments", call->arguments, "_meta", "progressToken",
	                              json_object_get(call->view, "toolCallId"), META_TURN, turn,
	                              META_READ_ONLY, toolbox->read_only),
	                    on_result, call);
	if (call->request)
		g_ptr_array_add(toolbox->running, call);
	else
		call->result = failed_result("error", "Error: Not run: the toolworker has gone.");
}

void toolbox_await(Toolbox *toolbox, struct call *call)
{
	while (!call->result && toolbox->caller->halt != HALT_NOW)
		caller_wait(toolbox->caller);
	if (!call->result) {
		rpc_forget(toolbox->rpc, call->request);
		rpc_notify(toolbox->rpc, "notifications/cancelled",
		           json_pack("{s:I, s:s*}", "requestId", call->request, "reason",
		                     toolbox->caller->stopping ? "agentd was stopped or restarted"
		                                               : NULL));
		call->result = failed_result("cancelled",
		                             "Error: This call was interrupted: the turn was "
		                             "cancelled. It may have run, wholly or in part.");
	}
	approval_withdraw(call);
	g_ptr_array_remove(toolbox->running, call);
}
