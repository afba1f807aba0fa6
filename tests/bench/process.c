/* Programs and servers, driven as plainly as a client can: blocking, one request at a time. */
#include <fcntl.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "common/files.h"
#include "tests/bench/bench.h"

const char *new_folder(void)
{
	char *path = g_strconcat(scratch, "/work-XXXXXX", NULL);

	expect(g_mkdtemp_full(path, 0755), "cannot make %s", path);
	return path;
}

const char *put(const char *folder, const char *name, const char *text)
{
	const char *path = format("%s/%s", folder, name);

	expect(g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_NONE, 0644, NULL),
	       "cannot write %s", path);
	return path;
}

static pid_t start(const char *folder, const char *const *argv, int in, int out)
{
	posix_spawn_file_actions_t actions;
	pid_t pid;

	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, in, STDIN_FILENO);
	posix_spawn_file_actions_adddup2(&actions, out, STDOUT_FILENO);
	posix_spawn_file_actions_addchdir_np(&actions, folder);
	expect(posix_spawnp(&pid, argv[0], &actions, NULL, (char **)argv, environ) == 0,
	       "cannot run %s", argv[0]);
	posix_spawn_file_actions_destroy(&actions);
	return pid;
}

const char *run(const char *folder, const char *const *argv)
{
	static GString *output;
	int ends[2], status;

	expect(pipe2(ends, O_CLOEXEC) == 0, "cannot make a pipe");

	pid_t pid = start(folder, argv, STDIN_FILENO, ends[1]);

	close(ends[1]);
	output = g_string_truncate(output ?: g_string_new(NULL), 0);
	while (read_some(ends[0], output, 64 << 10) > 0)
		continue;
	close(ends[0]);
	expect(waitpid(pid, &status, 0) == pid && status == 0, "%s failed: %s", argv[0],
	       output->str);
	return output->str;
}

Server *server_start(const char *folder, const char *const *argv)
{
	Server *server = g_new(Server, 1);
	int pair[2];

	expect(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) == 0,
	       "cannot make a socket");
	*server = (Server){ start(folder, argv, pair[1], pair[1]), pair[0], fdopen(pair[0], "r") };
	close(pair[1]);
	return server;
}

void server_stop(Server *server)
{
	fclose(server->replies);
	if (server->pid)
		waitpid(server->pid, NULL, 0);
	g_free(server);
}

json_t *server_ask(Server *server, const char *method, json_t *params)
{
	g_autofree char *line = NULL;
	size_t room = 0;

	json_write_line(server->socket, json_pack("{s:s, s:i, s:s, s:o}", "jsonrpc", "2.0", "id", 1,
	                                          "method", method, "params", params));
	while (getline(&line, &room, server->replies) > 0) {
		json_auto_t *reply = json_loads(line, 0, NULL);

		expect(reply && !json_object_get(reply, "error"), "%s got %s", method, line);
		if (json_object_get(reply, "result"))
			return json_incref(json_object_get(reply, "result"));
	}
	g_error("%s got no reply", method);
}

Server *mcp_greet(Server *server)
{
	json_decref(server_ask(server, "initialize",
	                       json_pack("{s:s, s:{}, s:{s:s, s:s}}", "protocolVersion",
	                                 "2025-11-25", "capabilities", "clientInfo", "name",
	                                 "bench", "version", "1")));
	json_write_line(server->socket, json_pack("{s:s, s:s}", "jsonrpc", "2.0", "method",
	                                          "notifications/initialized"));
	return server;
}

Server *toolworker_start(const char *workspace, const char *setting)
{
	return mcp_greet(
		server_start(workspace, WORDS(PROGRAM("toolworker"), "--stdio", "--workspace",
	                                      workspace, setting ? "-o" : NULL, setting)));
}

char *call_for_text(Server *server, const char *tool, json_t *arguments)
{
	json_auto_t *result =
		server_ask(server, "tools/call",
	                   json_pack("{s:s, s:o}", "name", tool, "arguments", arguments));
	const char *text =
		json_get_text(json_array_get(json_object_get(result, "content"), 0), "text");

	expect(text && !json_is_true(json_object_get(result, "isError")), "%s failed: %s", tool,
	       text);
	return g_strdup(text);
}

void call(Server *server, const char *tool, json_t *arguments, const char *part)
{
	g_autofree char *text = call_for_text(server, tool, arguments);

	expect(strstr(text, part), "%s gave %s, without %s", tool, text, part);
}

int64_t tree_total(pid_t pid, const char *file, const char *key)
{
	g_autofree char *text = NULL, *children = NULL;

	expect(g_file_get_contents(format("/proc/%d/%s", pid, file), &text, NULL, NULL) &&
	               strstr(text, key) &&
	               g_file_get_contents(format("/proc/%d/task/%d/children", pid, pid), &children,
	                                   NULL, NULL),
	       "cannot read %s from /proc/%d/%s", key, pid, file);

	int64_t total = strtoll(strstr(text, key) + strlen(key), NULL, 10);

	for (char *next = children; (pid = strtol(next, &next, 10)) > 0;)
		total += tree_total(pid, file, key);
	return total;
}
