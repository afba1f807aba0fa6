#include "tests/support/terminal.h"

#include <poll.h>
#include <pty.h>
#include <signal.h>
#include <stdlib.h>

#include "common/files.h"

enum {
	HEIGHT = 24,
	PATIENCE_MS = 20000,
};

Terminal *terminal_start(Scratch *scratch, int columns, const char *const *argv)
{
	Terminal *terminal = g_new0(Terminal, 1);

	terminal->columns = columns;
	terminal->raw = g_string_new(NULL);
	terminal->rows = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
	scratch->environment = g_environ_setenv(scratch->environment, "TERM", "xterm", false);
	terminal->pid =
		forkpty(&terminal->master, NULL, NULL, &(struct winsize){ HEIGHT, columns });
	if (terminal->pid == 0) {
		if (chdir(scratch->workspace) == 0)
			execvpe(argv[0], (char **)argv, scratch->environment);
		_exit(127);
	}
	assert_true(terminal->pid > 0);
	return terminal;
}

void terminal_free(Terminal *terminal)
{
	close(terminal->master);
	if (terminal->pid)
		stop_program(terminal->pid, SIGHUP);
	g_string_free(terminal->raw, true);
	g_ptr_array_unref(terminal->rows);
	g_free(terminal);
}

void terminal_type(Terminal *terminal, const char *keys)
{
	assert_true(write_all(terminal->master, keys, strlen(keys)));
}

/* The cursor's row, made long enough to hold the cursor. */
static GArray *current_row(Terminal *terminal)
{
	while ((int)terminal->rows->len <= terminal->row)
		g_ptr_array_add(terminal->rows, g_array_new(false, true, sizeof(gunichar)));

	GArray *row = terminal->rows->pdata[terminal->row];

	return g_array_set_size(row, MAX((int)row->len, terminal->column + 1));
}

static void put_character(Terminal *terminal, gunichar c)
{
	if (c == '\r' || c == '\b') {
		terminal->column = c == '\r' ? 0 : MAX(terminal->column - 1, 0);
	} else if (c == '\n') {
		terminal->row++;
	} else if (c >= ' ') {
		terminal->row += terminal->column >= terminal->columns;
		terminal->column %= terminal->columns;
		g_array_index(current_row(terminal), gunichar, terminal->column) = c;
		terminal->column++;
	}
}

static void obey_sequence(Terminal *terminal, char command, int count)
{
	if (command == 'A')
		terminal->row = MAX(terminal->row - count, 0);
	if (command == 'G')
		terminal->column = count - 1;
	if (command == 'K')
		g_array_set_size(current_row(terminal), terminal->column);
}

/* Returns how many bytes it used: none if the character or the sequence is not whole yet. */
static size_t emulate(Terminal *terminal, const char *bytes)
{
	if (*bytes != '\033') {
		gunichar c = g_utf8_get_char_validated(bytes, -1);

		if (!*bytes || !g_unichar_validate(c))
			return 0;
		put_character(terminal, c);
		return g_utf8_next_char(bytes) - bytes;
	}
	size_t length = 1 + strspn(bytes + 1, "[?;0123456789");

	if (!bytes[length])
		return 0;
	obey_sequence(terminal, bytes[length], strtol(bytes + 2, NULL, 10) ?: 1);
	return length + 1;
}

const char *terminal_screen(const Terminal *terminal)
{
	GString *screen = g_string_new(NULL);

	for (unsigned i = 0; i < terminal->rows->len; i++) {
		const GArray *row = terminal->rows->pdata[i];
		g_autoptr(GString) line = g_string_new(NULL);

		for (unsigned j = 0; j < row->len; j++)
			g_string_append_unichar(line, g_array_index(row, gunichar, j) ?: ' ');
		g_string_append_printf(screen, "%s\n", g_strchomp(line->str));
	}
	return until_teardown(g_strchomp(g_string_free(screen, false)));
}

/* Returns false once the program has closed the terminal, or the deadline has passed. */
static bool read_more(Terminal *terminal, int64_t deadline)
{
	int left_ms = (deadline - g_get_monotonic_time()) / 1000;
	size_t used;

	if (left_ms <= 0 || poll(&(struct pollfd){ terminal->master, POLLIN }, 1, left_ms) <= 0 ||
	    read_some(terminal->master, terminal->raw, 4096) <= 0)
		return false;
	while ((used = emulate(terminal, terminal->raw->str + terminal->emulated)))
		terminal->emulated += used;
	return true;
}

static int64_t new_deadline(void)
{
	return g_get_monotonic_time() + PATIENCE_MS * G_TIME_SPAN_MILLISECOND;
}

void terminal_expect(Terminal *terminal, const char *text)
{
	for (int64_t deadline = new_deadline(); !strstr(terminal_screen(terminal), text);)
		if (!read_more(terminal, deadline))
			fail_msg("'%s' never appeared on:\n%s", text, terminal_screen(terminal));
}

void terminal_expect_last(Terminal *terminal, const char *text)
{
	for (int64_t deadline = new_deadline(); !g_str_has_suffix(terminal_screen(terminal), text);)
		if (!read_more(terminal, deadline))
			fail_msg("'%s' never came last on:\n%s", text, terminal_screen(terminal));
}

void terminal_expect_output(Terminal *terminal)
{
	if (!read_more(terminal, new_deadline()))
		fail_msg("nothing came after:\n%s", terminal_screen(terminal));
}

int terminal_finish(Terminal *terminal)
{
	int64_t deadline = new_deadline();

	while (read_more(terminal, deadline))
		continue;
	if (g_get_monotonic_time() + G_TIME_SPAN_MILLISECOND >= deadline)
		fail_msg("the program did not end:\n%s", terminal_screen(terminal));

	int status = stop_program(terminal->pid, 0);

	terminal->pid = 0;
	return status;
}
