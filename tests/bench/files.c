/* The file tools, against the MCP filesystem server. */
#include "tests/bench/bench.h"

struct subject {
	Server *server;
	const char *path;
	int edits;
};

static struct subject subject_new(const char *folder, Server *server)
{
	GString *text = g_string_new("version 0;\n");

	while (text->len < 4096)
		g_string_append_printf(text, "static int value_%zu = compute(\"some text\");\n",
		                       text->len);
	return (struct subject){ server,
		                 put(folder, "file.c", g_string_append(text, "the end\n")->str) };
}

static void read_ours(void *data)
{
	struct subject *subject = data;

	call(subject->server, "read_file", json_pack("{s:s}", "path", subject->path), "the end");
}

static void read_theirs(void *data)
{
	struct subject *subject = data;

	call(subject->server, "read_text_file", json_pack("{s:s}", "path", subject->path),
	     "the end");
}

/* What is left when there is next to nothing to carry: four wake-ups and two audit records. */
static void read_a_byte(void *server)
{
	call(server, "read_file", json_pack("{s:s}", "path", "byte"), "x");
}

/* Each edit needs the one before it to have happened. */
static json_t *next_edit(struct subject *subject, const char *old_key, const char *new_key)
{
	int version = subject->edits++;

	return json_pack("{s:o, s:o}", old_key, json_sprintf("version %d;", version), new_key,
	                 json_sprintf("version %d;", version + 1));
}

static void edit_ours(void *data)
{
	struct subject *subject = data;
	json_t *arguments = next_edit(subject, "old_text", "new_text");

	json_object_set_new(arguments, "path", json_string(subject->path));
	call(subject->server, "edit_file", arguments, "[changed 1 file");
}

static void edit_theirs(void *data)
{
	struct subject *subject = data;

	call(subject->server, "edit_file",
	     json_pack("{s:s, s:[o]}", "path", subject->path, "edits",
	               next_edit(subject, "oldText", "newText")),
	     "+version");
}

void bench_files(void)
{
	const char *a = new_folder(), *b = new_folder();
	const char *program = format(
		"%s/node_modules/@modelcontextprotocol/server-filesystem/dist/index.js", peers);
	struct subject ours = subject_new(a, toolworker_start(a, NULL));
	struct subject theirs = subject_new(
		b, mcp_greet(server_start(
			   b, WORDS("sh", "-c", "exec node \"$0\" . 2>/dev/null", program))));

	put(a, "byte", "x");
	compare("Reading 4 KiB", 3000, { "MCP filesystem server", read_theirs, &theirs },
	        { "**toolworker**", read_ours, &ours },
	        { "toolworker, 1 byte", read_a_byte, ours.server });
	compare("Editing a 4 KiB file", 2000, { "MCP filesystem server", edit_theirs, &theirs },
	        { "**toolworker**", edit_ours, &ours });
	server_stop(ours.server);
	server_stop(theirs.server);
}
