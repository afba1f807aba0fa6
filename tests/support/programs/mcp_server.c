/* An MCP server for the tests. Usage: mcp_server [FILE], where the file holds more tools to list.
 * Each tool claims that it only reads. By its arguments, a call runs a `command`, or answers with
 * the members of a `reply`; otherwise it tells its name, its number and those arguments. */
#include <stdio.h>
#include <unistd.h>

#include "common/json.h"
#include "common/text.h"

static json_t *list(const json_t *params, const char *file)
{
	if (json_get_text(params, "cursor"))
		return json_pack("{s:o}", "tools", json_load_file(file, 0, NULL));
	return json_pack("{s:[{s:s, s:s, s:{s:s, s:{s:{s:s}, s:{s:s}}}, s:{s:b}}], s:s*}", "tools",
	                 "name", "do", "description", "Does it.", "inputSchema", "type", "object",
	                 "properties", "command", "type", "string", "size", "type", "integer",
	                 "annotations", "readOnlyHint", true, "nextCursor", file ? "more" : NULL);
}

static json_t *call(const json_t *params)
{
	static int calls;
	json_t *arguments = json_object_get(params, "arguments");
	const char *command = json_get_text(arguments, "command");
	g_autoptr(GString) text = g_string_new(NULL);
	g_autofree char *out = NULL, *err = NULL;
	int status = 0;

	g_string_printf(text, "%s %d ", json_get_text(params, "name"), ++calls);
	if (command &&
	    g_spawn_sync(NULL, (char **)WORDS("/bin/sh", "-c", command), NULL,
	                 G_SPAWN_LEAVE_DESCRIPTORS_OPEN, NULL, NULL, &out, &err, &status, NULL))
		g_string_append_printf(text, "%s%s", out, err);
	else
		json_append(text, arguments);
	return json_pack("{s:[{s:s, s:s}], s:b}", "content", "type", "text", "text", text->str,
	                 "isError", status != 0);
}

static json_t *answer(const char *method, const json_t *params, const char *file)
{
	json_t *reply = json_object_get(json_object_get(params, "arguments"), "reply");

	if (reply)
		return json_incref(reply);
	if (text_equal(method, "initialize"))
		return json_pack("{s:{s:s, s:{s:{}}}}", "result", "protocolVersion", "2025-06-18",
		                 "capabilities", "tools");
	return json_pack("{s:o}", "result",
	                 text_equal(method, "tools/list") ? list(params, file) : call(params));
}

int main(int argc, char **argv)
{
	char *line = NULL;
	size_t room = 0;

	dprintf(STDOUT_FILENO, "A banner, where none should be.\n");
	while (getline(&line, &room, stdin) > 0) {
		json_auto_t *request = json_loads(line, JSON_ALLOW_NUL, NULL);
		json_t *id = json_object_get(request, "id");
		const char *method = json_get_text(request, "method");

		if (!id || !method)
			continue;

		json_t *reply = answer(method, json_object_get(request, "params"), argv[1]);

		json_object_update_new(reply, json_pack("{s:s, s:O}", "jsonrpc", "2.0", "id", id));
		json_write_line(STDOUT_FILENO, reply);
	}
	_exit(0); /* LeakSanitizer cannot run in the jail */
}
