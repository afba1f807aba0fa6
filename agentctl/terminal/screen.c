#include "agentctl/terminal/screen.h"

#include <signal.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <termios.h>

#include "agentctl/interrupt.h"
#include "common/scope.h"
#include "common/text.h"

static GPtrArray *shown; /* the live area's rows; the cursor is at the start of the row below */
static struct termios usual_modes;
static bool echo_is_off, wants_keys;
static int lost_output; /* an errno */

static bool is_capable(FILE *stream)
{
	return isatty(fileno(stream)) && !text_equal(g_getenv("TERM") ?: "dumb", "dumb");
}

static bool has_colour(FILE *stream)
{
	return is_capable(stream) && !*(g_getenv("NO_COLOR") ?: "");
}

static struct winsize window(FILE *stream)
{
	struct winsize size = { 0 };

	ioctl(fileno(stream), TIOCGWINSZ, &size);
	return (struct winsize){ .ws_row = size.ws_row ?: 24, .ws_col = size.ws_col ?: 80 };
}

int screen_columns(FILE *stream)
{
	return isatty(fileno(stream)) ? window(stream).ws_col : UNLIMITED;
}

static FILE *live_stream(void)
{
	return is_capable(stdout) ? stdout : stderr;
}

bool screen_is_live(void)
{
	struct stat out;
	pid_t foreground = tcgetpgrp(fileno(live_stream()));

	/* What reads a pipe, such as tee or less, may be writing to the same terminal. */
	return is_capable(live_stream()) && (foreground < 0 || foreground == getpgrp()) &&
	       fstat(STDOUT_FILENO, &out) == 0 && !S_ISFIFO(out.st_mode) && !S_ISSOCK(out.st_mode);
}

static void put(FILE *stream, const GString *bytes)
{
	if (fwrite(bytes->str, 1, bytes->len, stream) == bytes->len && fflush(stream) == 0)
		return;
	if (errno == EPIPE)
		interrupt_note(SIGPIPE);
	else if (stream == stdout && errno != EINTR)
		lost_output = errno;
}

bool screen_all_written(GError **error)
{
	return !lost_output ||
	       failure(error, "cannot write the output: %s", g_strerror(lost_output));
}

/* Appends what erases all but the first `kept` rows of the live area. It goes a row at a time,
 * because tmux copies to its scrollback whatever is cleared from the top of the window down. */
static void erase(GString *out, unsigned kept)
{
	while (shown && shown->len > kept) {
		g_string_append(out, "\r\033[A\033[K");
		g_ptr_array_set_size(shown, shown->len - 1);
	}
}

static void clear_live_area(void)
{
	g_autoptr(GString) out = g_string_new(NULL);

	erase(out, 0);
	if (out->len)
		put(live_stream(), out);
}

void screen_print(FILE *stream, const char *format, ...)
{
	g_autofree char *text = FORMAT_ARGUMENTS(format);
	g_autoptr(GString) out = g_string_new(NULL);

	clear_live_area();
	styled_export(out, text, has_colour(stream));
	put(stream, out);
}

void screen_say(FILE *stream, const char *format, ...)
{
	g_autofree char *text = FORMAT_ARGUMENTS(format);
	g_autoptr(GString) rows = g_string_new(NULL);

	styled_wrap(rows, text, (struct margin){ "", "", screen_columns(stream) }, BETWEEN_WORDS);
	screen_print(stream, "%s", rows->str);
}

void screen_print_raw_line(const char *line)
{
	g_autoptr(GString) out = g_string_new(line);

	put(stdout, g_string_append_c(out, '\n'));
}

void screen_print_json(const json_t *value)
{
	g_autofree char *text = json_dumps(value, JSON_COMPACT | JSON_ENSURE_ASCII);
	g_autoptr(GString) line = g_string_new(text);

	g_string_replace(line, "\x7f", "\\u007f", 0); /* the one control that JSON lets through */
	screen_print(stdout, "%s\n", line->str);
}

static void control(const char *sequence)
{
	g_autoptr(GString) out = g_string_new(sequence);

	if (screen_is_live())
		put(live_stream(), out);
}

void screen_mark_pastes(bool on)
{
	control(on ? "\033[?2004h" : "\033[?2004l");
}

void screen_ring(void)
{
	control("\a");
}

void screen_clear(void)
{
	control("\033[H\033[2J");
}

void screen_want_keys(bool on)
{
	screen_release();
	wants_keys = on;
}

/* An echoed line feed would move the cursor, and the wrong rows would be erased. So they would if
 * Ctrl-C discarded output that the terminal has yet to read. */
static void stop_echo(int terminal)
{
	if (echo_is_off || tcgetattr(terminal, &usual_modes) < 0)
		return;

	struct termios quiet = usual_modes;

	quiet.c_lflag = (quiet.c_lflag & ~ECHO) | NOFLSH;
	if (wants_keys) {
		quiet.c_lflag &= ~ICANON;
		quiet.c_cc[VMIN] = 1;
		quiet.c_cc[VTIME] = 0;
		screen_mark_pastes(true);
	}
	echo_is_off = tcsetattr(terminal, TCSANOW, &quiet) == 0;
}

void screen_show(const char *rows)
{
	if (!screen_is_live())
		return;

	FILE *stream = live_stream();
	struct winsize size = window(stream);
	g_auto(GStrv) lines = g_strsplit(rows, "\n", -1);
	g_autoptr(GString) out = g_string_new(NULL);
	/* Rows that wrap or scroll away cannot be erased, so the last ones that fit are cut. */
	int all = MAX((int)g_strv_length(lines) - 1, 0), count = MIN(all, size.ws_row - 1);

	stop_echo(fileno(stream));
	shown = shown ?: g_ptr_array_new_with_free_func(g_free);
	for (unsigned i = 0; i < (unsigned)count; i++) {
		g_autoptr(GString) row = g_string_new(NULL);

		styled_cut(row, lines[all - count + i], size.ws_col);
		if (i < shown->len && text_equal(shown->pdata[i], row->str))
			continue;
		erase(out, i);
		styled_export(out, row->str, has_colour(stream));
		g_string_append_c(out, '\n');
		g_ptr_array_add(shown, g_strdup(row->str));
	}
	erase(out, count);
	put(stream, out);
}

void screen_release(void)
{
	clear_live_area();
	/* Ctrl-C still cancels what was typed ahead for the shell. */
	if (echo_is_off && !wants_keys && interrupt_count() > 0)
		tcflush(fileno(live_stream()), TCIFLUSH);
	if (echo_is_off)
		tcsetattr(fileno(live_stream()), TCSANOW, &usual_modes);
	if (echo_is_off && wants_keys)
		screen_mark_pastes(false);
	echo_is_off = false;
}
