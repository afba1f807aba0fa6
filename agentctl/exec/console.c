#include "agentctl/exec/console.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <termios.h>

#include "agentctl/exec/modes.h"
#include "agentctl/exec/pipes.h"
#include "common/exec.h"
#include "common/files.h"

#define ASK_STATUS "\033[5n"
#define STATUS_REPLY "\033[0n"
#define ENTER_SCREEN "\033[?1049h\033[H\033[2J"
#define LEAVE_SCREEN "\033[?1049l"

enum {
	READ_SIZE = 16 << 10,
	MOST_LAST_READS = 64,
	LINE_MODE = ICANON | ECHO | ISIG,
	/* Nothing tells the master that the mode has changed, so it looks at each event, and so
	 * often.
	 */
	LOOK_US = 50000,
	REPLY_PATIENCE_MS = 1000,
	/* Keys that were meant for the program must not answer a question. */
	TYPING_PAUSE_MS = 500,
};

struct Console {
	int terminal, master;
	sd_event_source *keys, *output, *timer;
	bool is_shared; /* with the rest of a pipeline */
	bool is_stdin;
	bool is_raw;
	struct termios usual;
	struct modes modes;
	GString *typed; /* and not yet taken by the jail's terminal */
	GQueue echoes;  /* of lines that the user's terminal has shown already */
	bool mid_line;  /* the output stops there, as a prompt does */
	bool has_own_screen, is_shrunk;
};

Console *console_open(void)
{
	int terminal = open("/dev/tty", O_RDWR | O_NONBLOCK | O_CLOEXEC);

	for (int fd = 0; terminal < 0 && fd < STREAMS; fd++)
		if (isatty(fd))
			terminal = fcntl(fd, F_DUPFD_CLOEXEC, STREAMS);
	if (terminal < 0)
		return NULL;

	Console *console = g_new(Console, 1);

	*console = (Console){ terminal, -1, .typed = g_string_new(NULL) };
	console->is_shared = !console_is(console, STDOUT_FILENO);
	console->is_stdin = console_is(console, STDIN_FILENO);
	return console;
}

bool console_is(const Console *console, int fd)
{
	unsigned ours, theirs;

	return console && isatty(fd) && ioctl(console->terminal, TIOCGDEV, &ours) == 0 &&
	       ioctl(fd, TIOCGDEV, &theirs) == 0 && ours == theirs;
}

bool console_is_raw(const Console *console)
{
	return console->is_raw;
}

static bool in_foreground(const Console *console)
{
	pid_t group = tcgetpgrp(console->terminal);

	return group < 0 || group == getpgrp();
}

static bool takes_lines(int terminal)
{
	struct termios mode;

	return tcgetattr(terminal, &mode) < 0 || (mode.c_lflag & LINE_MODE) == LINE_MODE;
}

static void put(const Console *console, const char *text)
{
	write_waiting(console->terminal, text, strlen(text));
}

static void apply_raw(const Console *console)
{
	struct termios raw = console->usual;

	cfmakeraw(&raw);
	tcsetattr(console->terminal, TCSADRAIN, &raw);
}

static void set_raw(Console *console, bool raw)
{
	if (raw == console->is_raw)
		return;
	/* In the background tcdrain() stops us, as the program would have been stopped. */
	if (raw &&
	    (tcdrain(console->terminal) < 0 || tcgetattr(console->terminal, &console->usual) < 0))
		return;
	if (raw)
		apply_raw(console);
	else
		tcsetattr(console->terminal, TCSADRAIN, &console->usual);
	console->is_raw = raw;
}

static void follow_mode(Console *console)
{
	bool wants_keys = !takes_lines(console->master);

	if (wants_keys || console->is_shared)
		set_raw(console, wants_keys);
}

static void copy_size(const Console *console, int fewer_columns)
{
	struct winsize size;

	if (ioctl(console->terminal, TIOCGWINSZ, &size) < 0)
		return;
	size.ws_col -= MIN(fewer_columns, size.ws_col);
	ioctl(console->master, TIOCSWINSZ, &size);
}

static void drop_echoes(Console *console, GString *output)
{
	const char *echo, *found = output->str;

	while ((echo = g_queue_peek_head(&console->echoes)) &&
	       (found = memmem(found, output->str + output->len - found, echo, strlen(echo)))) {
		g_string_erase(output, found - output->str, (ssize_t)strlen(echo));
		g_free(g_queue_pop_head(&console->echoes));
	}
}

/* Unless it is raw, the user's terminal puts a carriage return before each line feed again. */
static void drop_returns(GString *output)
{
	size_t kept = 0;

	for (size_t i = 0; i < output->len; i++)
		if (output->str[i] != '\r' || output->str[i + 1] != '\n')
			output->str[kept++] = output->str[i];
	g_string_truncate(output, kept);
}

/* False if there was none. */
static bool show_output(Console *console)
{
	g_autoptr(GString) output = g_string_new(NULL);
	struct termios mode;

	if (read_some(console->master, output, READ_SIZE) <= 0)
		return false;
	console->mid_line = output->str[output->len - 1] != '\n';
	drop_echoes(console, output);
	if (!console->is_raw && tcgetattr(console->terminal, &mode) == 0 &&
	    (mode.c_oflag & (OPOST | ONLCR)) == (OPOST | ONLCR))
		drop_returns(output);
	modes_follow(&console->modes, output->str, output->len);
	write_waiting(console->terminal, output->str, output->len);
	return true;
}

static void show_rest(Console *console)
{
	for (int i = 0; i < MOST_LAST_READS && show_output(console); i++)
		continue;
}

/* Where stdin is a pipe, lines are for another program in the pipeline, unless ours has a prompt.
 */
static bool wants_input(const Console *console)
{
	if (console->typed->len > 0)
		return false;
	return console->is_raw || ((console->is_stdin || console->mid_line) &&
	                           in_foreground(console) && takes_lines(console->terminal));
}

static void watch(Console *console)
{
	bool needs_looks = !console->is_raw || console->is_shared || console->is_shrunk;

	sd_event_source_set_enabled(console->keys,
	                            wants_input(console) ? SD_EVENT_ON : SD_EVENT_OFF);
	sd_event_source_set_io_events(console->output,
	                              EPOLLIN | (console->typed->len ? EPOLLOUT : 0));
	if (needs_looks && sd_event_source_get_enabled(console->timer, NULL) == 0) {
		sd_event_source_set_time(console->timer, g_get_monotonic_time() + LOOK_US);
		sd_event_source_set_enabled(console->timer, SD_EVENT_ONESHOT);
	}
}

static void pass_keys(Console *console)
{
	ssize_t written = write(console->master, console->typed->str, console->typed->len);

	g_string_erase(console->typed, 0, written < 0 && errno != EAGAIN ? -1 : MAX(written, 0));
}

static void take_line(Console *console, GString *line)
{
	bool is_whole = line->len > 0 && line->str[line->len - 1] == '\n', is_plain = true;
	struct termios mode;

	for (size_t i = 0; i + is_whole < line->len; i++)
		is_plain &= !g_ascii_iscntrl(line->str[i]) || line->str[i] == '\t';
	if (is_plain && line->len > 0)
		g_queue_push_tail(&console->echoes,
		                  g_strdup_printf("%.*s%s", (int)line->len - is_whole, line->str,
		                                  is_whole ? "\r\n" : ""));
	if (!is_whole && tcgetattr(console->master, &mode) == 0)
		g_string_append_c(line, (char)mode.c_cc[VEOF]);
}

static void disconnect(Console *console)
{
	console->keys = sd_event_source_disable_unref(console->keys);
	console->output = sd_event_source_disable_unref(console->output);
	console->timer = sd_event_source_disable_unref(console->timer);
}

static int on_keys(sd_event_source *source G_GNUC_UNUSED, int fd, uint32_t events, void *data)
{
	Console *console = data;

	if (events & (EPOLLHUP | EPOLLERR)) {
		disconnect(console);
		release_fd(&console->master); /* which hangs up on the program too */
		return 0;
	}
	follow_mode(console);
	if (wants_input(console) && read_some(fd, console->typed, READ_SIZE) >= 0) {
		if (!console->is_raw)
			take_line(console, console->typed);
		pass_keys(console);
	}
	watch(console);
	return 0;
}

static int on_output(sd_event_source *source G_GNUC_UNUSED, int fd G_GNUC_UNUSED, uint32_t events,
                     void *data)
{
	Console *console = data;

	follow_mode(console);
	if (events & EPOLLOUT)
		pass_keys(console);
	if (!show_output(console) && events & (EPOLLHUP | EPOLLERR))
		disconnect(console);
	else
		watch(console);
	return 0;
}

static int on_timer(sd_event_source *source G_GNUC_UNUSED, uint64_t now G_GNUC_UNUSED, void *data)
{
	Console *console = data;

	if (console->is_shrunk)
		copy_size(console, 0);
	console->is_shrunk = false;
	follow_mode(console);
	watch(console);
	return 0;
}

bool console_connect(Console *console, sd_event *loop, int master, GError **error)
{
	auto_fd int owned = master;
	struct termios mode;
	unsigned number;

	if (console->master >= 0 || ioctl(master, TIOCGPTN, &number) < 0 ||
	    fcntl(master, F_SETFL, O_NONBLOCK) < 0)
		return failure(error, "the jail sent something other than a terminal");
	console->master = g_steal_fd(&owned);
	/* Otherwise the mode is that of the shell's line editor, or of a pager. */
	if ((takes_lines(console->terminal) || (in_foreground(console) && !console->is_shared)) &&
	    tcgetattr(console->terminal, &mode) == 0)
		tcsetattr(master, TCSANOW, &mode);
	copy_size(console, 0);

	int r = sd_event_add_io(loop, &console->keys, console->terminal, EPOLLIN, on_keys, console);

	if (r >= 0)
		r = sd_event_add_io(loop, &console->output, master, EPOLLIN, on_output, console);
	if (r >= 0)
		r = sd_event_add_time(loop, &console->timer, CLOCK_MONOTONIC, 0, LOOK_US / 10,
		                      on_timer, console);
	return r >= 0 || failure(error, "cannot watch the terminal: %s", g_strerror(-r));
}

void console_refresh(Console *console)
{
	if (console->is_raw && in_foreground(console))
		apply_raw(console); /* a shell resets the mode when a job is stopped */
	copy_size(console, 0);
}

bool console_signal(Console *console, int signal)
{
	return ioctl(console->master, TIOCSIG, signal) == 0;
}

static bool read_within(const Console *console, GString *into, int64_t ms)
{
	return ms > 0 && poll(&(struct pollfd){ console->terminal, POLLIN }, 1, (int)ms) > 0 &&
	       read_some(console->terminal, into, READ_SIZE) > 0;
}

/* A terminal replies in order. Once it has replied to us, nothing that the program asked of it can
 * still arrive, to be taken for the user's typing. All that came before is the program's. */
static void collect_replies(Console *console, int pause_ms)
{
	int64_t deadline = g_get_monotonic_time() / 1000 + REPLY_PATIENCE_MS;
	g_autoptr(GString) input = g_string_new(NULL);
	const char *reply;

	put(console, ASK_STATUS);
	while (!memmem(input->str, input->len, STATUS_REPLY, strlen(STATUS_REPLY)) &&
	       read_within(console, input, deadline - g_get_monotonic_time() / 1000))
		continue;
	while (read_within(console, input, pause_ms))
		continue;
	if ((reply = memmem(input->str, input->len, STATUS_REPLY, strlen(STATUS_REPLY))))
		g_string_erase(input, reply - input->str, strlen(STATUS_REPLY));
	g_string_append_len(console->typed, input->str, (ssize_t)input->len);
	console->modes.asked = false;
}

static void undo_modes(Console *console)
{
	g_autofree char *undo = modes_undo(&console->modes);

	put(console, undo);
}

void console_suspend(Console *console)
{
	show_rest(console);
	undo_modes(console);
	if (console->modes.asked && in_foreground(console) && !console->is_shared) {
		set_raw(console, true);
		collect_replies(console, 0);
	}
	set_raw(console, false);
}

void console_resume(Console *console)
{
	g_autofree char *redo = modes_redo(&console->modes);

	if (!console->output)
		return;
	follow_mode(console);
	put(console, redo);
	/* The alternate screen is empty now. A new size is the one way to have any program redraw.
	 */
	console->is_shrunk = console->modes.screen;
	copy_size(console, console->is_shrunk);
	watch(console);
}

void console_begin_question(Console *console)
{
	console->has_own_screen = console->is_raw && !console->modes.screen;
	set_raw(console, true);
	undo_modes(console);
	collect_replies(console, TYPING_PAUSE_MS);
	set_raw(console, false);
	put(console, console->has_own_screen ? ENTER_SCREEN : console->mid_line ? "\n" : "");
	/* Whatever the program has set or drawn must not hide the question, nor pass for part of
	 * it. */
	put(console, "\017\033(B\033[m\033[J");
	if (console->modes.recoloured)
		put(console, "\033]104\033\\\033]110\033\\\033]111\033\\");
}

void console_end_question(Console *console)
{
	if (console->has_own_screen)
		put(console, LEAVE_SCREEN);
	console_resume(console);
}

void console_free(Console *console)
{
	if (console->master >= 0)
		console_suspend(console);
	disconnect(console);
	release_fd(&console->master);
	release_fd(&console->terminal);
	g_string_free(console->typed, true);
	g_queue_clear_full(&console->echoes, g_free);
	g_free(console);
}
