#include "toolworker/jailed/worker/runner.h"

#include <poll.h>
#include <sys/prctl.h>

#include "common/files.h"
#include "common/json.h"
#include "common/scope.h"
#include "toolworker/jailed/mcp/tools.h"
#include "toolworker/jailed/worker/command.h"
#include "toolworker/jailed/worker/exec.h"
#include "toolworker/jailed/worker/read_only.h"
#include "toolworker/jailed/worker/workspace.h"

static int worker = -1;

static void tell_worker(json_t *message)
{
	if (!json_write_line(worker, message))
		_exit(EXIT_FAILED);
}

static void send_progress(const char *text, size_t length)
{
	tell_worker(json_pack("{s:o}", "progress", json_from_bytes(text, length)));
}

static json_t *next_request(FILE *requests)
{
	g_autofree char *line = NULL;
	size_t room = 0;

	return getline(&line, &room, requests) > 0 ? json_loads(line, JSON_ALLOW_NUL, NULL) : NULL;
}

/* Calls to one MCP server, for as long as it runs. Landlock goes on before it starts, and stays. */
static void serve(FILE *requests, json_t *first, struct workspace *workspace,
                  const struct call_extras *extras)
{
	bool read_only = json_is_true(json_object_get(first, "read_only"));

	for (json_t *next = json_incref(first); next; read_only = false) {
		json_auto_t *request = next;
		g_autoptr(Catalogue) catalogue = catalogue_new();
		const char *name = json_get_text(request, "name");
		struct call_extras own = *extras;

		own.server = json_object_get(request, "server");
		catalogue_add(catalogue, mcp_tool(name), NULL);

		json_t *result = (read_only ? read_only_dispatch : dispatcher_dispatch)(
			catalogue, name, json_object_get(request, "arguments"), workspace, &own);

		json_object_set_new(result, "tools", own.tools);
		tell_worker(json_pack("{s:o, s:b}", "result", result, "lingers", mcp_is_serving()));
		next = mcp_is_serving() && mcp_await_call(worker) ? next_request(requests) : NULL;
	}
}

void runner_main(int socket, int client, const Catalogue *catalogue, struct workspace *workspace,
                 const struct call_extras *extras)
{
	const int kept[] = { socket, client, workspace->fd, workspace->root->fd };

	if (extras->jail->cgroup >= 0 && !write_all(extras->jail->cgroup, "0", 1))
		_exit(EXIT_FAILED);
	close_all_except(kept, G_N_ELEMENTS(kept));
	worker = socket;

	FILE *requests = fdopen(socket, "r");

	if (!requests || setsid() < 0 || prctl(PR_SET_CHILD_SUBREAPER, 1) < 0)
		_exit(EXIT_FAILED);
	/* Serving one command after another saves a fork, which is a fifth of a short command. */
	for (bool idle = true; idle;) {
		json_auto_t *request = next_request(requests);
		struct call_extras own = *extras;

		if (!request)
			break;
		if (client >= 0) {
			tell_worker(
				json_pack("{s:o}", "result",
			                  exec_run(extras->jail, workspace,
			                           json_object_get(request, "arguments"), client)));
			break;
		}
		if (json_object_get(request, "server")) {
			serve(requests, request, workspace, extras);
			break;
		}
		if (json_is_true(json_object_get(request, "progress")))
			own.progress = send_progress;

		const char *name = json_get_text(request, "name");
		const struct tool *tool = catalogue_find(catalogue, name, NULL);
		bool read_only =
			tool->read_only || json_is_true(json_object_get(request, "read_only"));
		json_t *result = (read_only ? read_only_dispatch : dispatcher_dispatch)(
			catalogue, name, json_object_get(request, "arguments"), workspace, &own);

		json_object_set_new(result, "usage", own.usage); /* unless that is null */
		idle = tool->runs == RUNS_COMMANDS && !read_only && !own.lingering;
		tell_worker(json_pack("{s:o, s:b, s:b}", "result", result, "idle", idle, "lingers",
		                      own.lingering != NULL));
		if (own.lingering)
			command_linger(own.lingering);
		/* In read(), it would be woken for nothing when the worker reads the result. */
		if (idle)
			poll(&(struct pollfd){ socket, POLLIN }, 1, -1);
	}
	_exit(EXIT_DONE);
}
