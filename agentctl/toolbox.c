#include "agentctl/toolbox.h"

#include "agentctl/connect.h"
#include "agentctl/terminal/approval.h"
#include "agentctl/terminal/progress.h"
#include "agentctl/terminal/screen.h"
#include "common/exec.h"
#include "common/meta.h"

struct Toolbox {
	Link *link;
	bool yes;
	Progress *progress;               /* of the call under way */
	const struct exec_listener *exec; /* while a program runs */
};

static void on_progress(void *owner, json_t *params)
{
	Toolbox *toolbox = owner;

	if (toolbox->progress)
		progress_add(toolbox->progress, json_get_text(params, "message") ?: "");
}

static void on_notice(void *owner G_GNUC_UNUSED, json_t *params)
{
	screen_say(stderr, DIM "%s", json_get_text(params, "text") ?: "");
}

static void on_elicitation(void *owner, json_t *id, json_t *params)
{
	static const char *const scopes[] = {
		[ANSWER_ALWAYS] = SCOPE_CONVERSATION, [ANSWER_FOR_GOOD] = SCOPE_ALWAYS
	};
	Toolbox *toolbox = owner;
	const char *call = json_get_text(params, "message") ?: "";
	const json_t *meta = json_object_get(params, "_meta");
	enum answer answer = toolbox->yes ? ANSWER_ONCE
	                     : json_object_get(meta, META_NETWORK)
	                             ? approval_ask_about_network(params)
	                     : json_object_get(meta, META_GUARDED)
	                             ? approval_ask_to_keep(json_get_text(meta, META_REASON) ?: "")
	                             : approval_ask(call, NULL, NULL, NULL);
	json_t *result;

	if (answer >= ANSWER_ONCE)
		result = json_pack("{s:s, s:{s:b, s:s*}, s:{s:s*}}", "action", "accept", "content",
		                   "approve", true, "scope", scopes[answer], "_meta", META_APPROVAL,
		                   toolbox->yes ? "--yes" : NULL);
	else
		result = json_pack("{s:s}", "action", answer == ANSWER_NO ? "decline" : "cancel");
	rpc_reply(toolbox->link->rpc, id, result);
}

static void on_question(void *owner, json_t *id, json_t *params)
{
	Toolbox *toolbox = owner;
	const struct exec_listener *exec = toolbox->exec;

	if (exec)
		exec->question(exec->owner, true);
	on_elicitation(toolbox, id, params);
	if (exec)
		exec->question(exec->owner, false);
}

static void on_exec_socket(void *owner, json_t *params G_GNUC_UNUSED)
{
	Toolbox *toolbox = owner;
	const Link *link = toolbox->link;

	if (toolbox->exec)
		toolbox->exec->socket(toolbox->exec->owner, link->loop, rpc_take_fd(link->rpc));
}

static void on_exec_record(void *owner, json_t *record)
{
	Toolbox *toolbox = owner;

	if (toolbox->exec)
		toolbox->exec->record(toolbox->exec->owner, record);
}

static const struct rpc_method methods[] = {
	{ "notifications/progress", .notification = on_progress },
	{ METHOD_NOTICE, .notification = on_notice },
	{ "elicitation/create", .request = on_question },
	{ METHOD_EXEC_SOCKET, .notification = on_exec_socket },
	{ METHOD_EXEC_RECORD, .notification = on_exec_record },
	{ 0 },
};

Toolbox *toolbox_open(const struct cli *cli, GError **error)
{
	static const struct rpc_service service = { methods };
	g_autoptr(Toolbox) toolbox = g_new0(Toolbox, 1);
	auto_fd int fd = -1;

	toolbox->yes = cli->yes;
	if (connect_tools(cli, &fd, error))
		toolbox->link = link_new("toolworker", g_steal_fd(&fd), &service, toolbox, error);
	return toolbox->link ? g_steal_pointer(&toolbox) : NULL;
}

void toolbox_free(Toolbox *toolbox)
{
	g_clear_pointer(&toolbox->link, link_free);
	g_free(toolbox);
}

json_t *toolbox_request(Toolbox *toolbox, const char *method, json_t *params, GError **error)
{
	return link_call(toolbox->link, method, params, NULL, error);
}

static bool greet(Toolbox *toolbox, GError **error)
{
	return toolbox->link->greeting ||
	       link_greet_tools(toolbox->link, toolbox->yes || approval_possible(), error);
}

json_t *toolbox_list(Toolbox *toolbox, const char *wanted, GError **error)
{
	json_auto_t *result = greet(toolbox, error)
	                              ? toolbox_request(toolbox, "tools/list",
	                                                json_pack("{s:{s:o*}}", "_meta", META_TOOL,
	                                                          json_from_text(wanted)),
	                                                error)
	                              : NULL;
	json_t *notice;
	size_t i;

	json_array_foreach (meta_get(result, META_NOTICES), i, notice)
		screen_say(stderr, YELLOW "! %s", json_as_text(notice) ?: "");
	return result ? json_incref(json_object_get(result, "tools")) ?: json_array() : NULL;
}

static void draw(void *context)
{
	Toolbox *toolbox = context;
	g_autoptr(GString) rows = g_string_new(NULL);

	progress_draw(toolbox->progress, rows);
	screen_show(rows->str);
}

static bool cancel(void *context, json_int_t request)
{
	Toolbox *toolbox = context;

	rpc_notify(toolbox->link->rpc, "notifications/cancelled",
	           json_pack("{s:I}", "requestId", request));
	return false; /* MCP sends no reply to a cancelled request */
}

json_t *toolbox_call(Toolbox *toolbox, const char *tool, json_t *arguments, GError **error)
{
	if (!greet(toolbox, error))
		return NULL;

	json_t *params = json_pack("{s:o, s:O, s:{s:o*}}", "name", json_from_text(tool),
	                           "arguments", arguments, "_meta", "progressToken",
	                           screen_is_live() ? json_integer(1) : NULL);

	toolbox->progress = progress_new(tool);

	json_t *result = link_call(toolbox->link, "tools/call", params,
	                           &(struct waiting){ toolbox, draw, cancel }, error);

	screen_release();
	g_clear_pointer(&toolbox->progress, progress_free);
	return result;
}

json_t *toolbox_greeting(Toolbox *toolbox, GError **error)
{
	return greet(toolbox, error) ? toolbox->link->greeting : NULL;
}

json_t *toolbox_exec(Toolbox *toolbox, json_t *params, const struct exec_listener *listener,
                     GError **error)
{
	rpc_accept_fds(toolbox->link->rpc);
	toolbox->exec = listener;

	json_t *result = link_call(toolbox->link, METHOD_EXEC, params,
	                           &(struct waiting){ toolbox, .cancel = cancel }, error);

	toolbox->exec = NULL;
	return result;
}

void toolbox_print(const json_t *result)
{
	json_t *block;
	size_t i;

	json_array_foreach (json_object_get(result, "content"), i, block) {
		const char *text = json_get_text(block, "text");

		if (text)
			screen_print(stdout, "%s%s", text,
			             g_str_has_suffix(text, "\n") ? "" : "\n");
		else
			screen_print(stdout, "[%s; --json prints it]\n",
			             json_get_text(block, "mimeType") ?: "not text");
	}
}
