#include "tests/support/wire.h"

#include "common/files.h"

int wire_start(Scratch *scratch, const char *const *flags, pid_t *server)
{
	g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
	int socket = -1;

	g_strv_builder_add_many(builder, PROGRAM("toolworker"), "--stdio", "--workspace",
	                        scratch->workspace, NULL);
	if (flags)
		g_strv_builder_addv(builder, (const char **)flags);

	g_auto(GStrv) argv = g_strv_builder_end(builder);
	pid_t pid = start_program(scratch, (const char *const *)argv, &socket);

	if (server)
		*server = pid;
	return socket;
}

void wire_send(int socket, const char *line)
{
	g_autofree char *text = g_strdelimit(g_strconcat(line, "\n", NULL), "'", '"');

	assert_true(write_all(socket, text, strlen(text)));
}

const char *wire_receive(int socket)
{
	GString *line = g_string_new(NULL);

	while (read_some(socket, line, 1) == 1 && line->str[line->len - 1] != '\n')
		continue;
	return until_teardown(g_strdelimit(g_string_free(line, false), "\"", '\''));
}

const char *wire_ask(int socket, const char *line)
{
	wire_send(socket, line);
	return wire_receive(socket);
}
