#include "common/channel.h"

#include <fcntl.h>
#include <malloc.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "common/files.h"
#include "common/socket.h"

enum {
	READ_SIZE = 64 << 10
};

struct Channel {
	int in, out; /* distinct, so that each has its own event source */
	sd_event_source *reader, *writer, *alarm;
	const struct channel_listener *listener; /* null once broken or freed */
	void *owner;
	GString *received, *unsent;
	size_t sent;               /* bytes at the start of `unsent` that have gone */
	struct envelope *overlong; /* set while a line past the limit is being skipped */
	size_t skipped;            /* of that line */
	struct budget *budget;
	size_t charged; /* to the budget */
	const char *fault;
	int fd_to_give, fd_given;
	bool accepts_fds;
};

/* Reports from the loop, so that no sender is called back in the middle of its work. */
static void break_off(Channel *channel, const char *why)
{
	if (channel->fault)
		return;
	channel->fault = why;
	g_string_truncate(channel->unsent, channel->sent = 0);
	channel->writer = sd_event_source_disable_unref(channel->writer);
	sd_event_source_set_enabled(channel->alarm, SD_EVENT_ONESHOT);
}

static int on_alarm(sd_event_source *source G_GNUC_UNUSED, void *data)
{
	Channel *channel = data;
	const struct channel_listener *listener = g_steal_pointer(&channel->listener);

	channel->reader = sd_event_source_disable_unref(channel->reader);
	listener->broken(channel->owner, channel->fault);
	return 0;
}

/* One large message must not leave a connection large for good, nor larger than it is charged. */
static void shrink(GString **buffer)
{
	GString *old = *buffer;

	if (old->allocated_len > 4 * (old->len + READ_SIZE)) {
		*buffer = g_string_new_len(old->str, old->len);
		g_string_free(old, true);
		malloc_trim(0);
	}
}

size_t channel_backlog(const Channel *channel)
{
	return channel->unsent->len - channel->sent;
}

void channel_set_budget(Channel *channel, struct budget *budget)
{
	channel->budget = budget;
}

/* Brings the budget up to date, and says whether it is overdrawn. */
static bool charge(Channel *channel)
{
	struct budget *budget = channel->budget;

	if (!budget)
		return false;
	budget->used -= channel->charged;
	channel->charged = channel->received->len + channel->unsent->len;
	budget->used += channel->charged;
	return budget->used > budget->limit;
}

void channel_give_fd(Channel *channel, int fd)
{
	release_fd(&channel->fd_to_give);
	channel->fd_to_give = fd;
}

void channel_accept_fds(Channel *channel)
{
	channel->accepts_fds = true;
}

int channel_take_fd(Channel *channel)
{
	return g_steal_fd(&channel->fd_given);
}

static ssize_t write_out(Channel *channel, const char *bytes, size_t length)
{
	if (channel->fd_to_give < 0)
		return write(channel->out, bytes, length);

	ssize_t written = socket_write_with_fd(channel->out, bytes, length, channel->fd_to_give);
	bool cannot_carry = written < 0 && errno != EAGAIN;

	if (written > 0 || cannot_carry)
		release_fd(&channel->fd_to_give);
	return cannot_carry ? write(channel->out, bytes, length) : written;
}

static ssize_t read_in(Channel *channel)
{
	if (!channel->accepts_fds)
		return read_some(channel->in, channel->received, READ_SIZE);

	char bytes[READ_SIZE];
	int fd;
	ssize_t got = socket_read_with_fd(channel->in, bytes, sizeof bytes, &fd);

	if (got > 0)
		g_string_append_len(channel->received, bytes, got);
	if (fd >= 0) {
		release_fd(&channel->fd_given);
		channel->fd_given = fd;
	}
	return got;
}

static void write_backlog(Channel *channel)
{
	ssize_t written =
		write_out(channel, channel->unsent->str + channel->sent, channel_backlog(channel));

	if (written < 0 && errno != EAGAIN && errno != EINTR)
		return break_off(channel, CHANNEL_CLOSED);
	channel->sent += MAX(written, 0);
	if (channel->sent >= channel_backlog(channel)) {
		g_string_erase(channel->unsent, 0, channel->sent);
		channel->sent = 0;
		shrink(&channel->unsent);
	}
	charge(channel);
	if (channel->writer)
		sd_event_source_set_io_events(channel->writer, channel->unsent->len ? EPOLLOUT : 0);
}

void channel_send(Channel *channel, const json_t *message)
{
	if (channel_backlog(channel) > (charge(channel) ? READ_SIZE : CHANNEL_BACKLOG_LIMIT))
		break_off(channel, "it stopped reading");
	if (channel->fault)
		return;
	json_append(channel->unsent, message);
	g_string_append_c(channel->unsent, '\n');
	write_backlog(channel);
}

void channel_shut(Channel *channel)
{
	shutdown(channel->out, SHUT_WR);
}

void channel_flush(Channel *channel, int patience_ms)
{
	struct pollfd room = { channel->out, POLLOUT };

	while (channel_backlog(channel) > 0 && poll(&room, 1, patience_ms) > 0)
		write_backlog(channel);
}

static int on_writable(sd_event_source *source G_GNUC_UNUSED, int fd G_GNUC_UNUSED, uint32_t events,
                       void *channel)
{
	if (events & (EPOLLHUP | EPOLLERR))
		break_off(channel, CHANNEL_CLOSED);
	else
		write_backlog(channel);
	return 0;
}

static void skip_overlong(Channel *channel, const char *bytes, size_t length)
{
	if (!channel->overlong)
		channel->overlong = g_new0(struct envelope, 1);
	envelope_feed(channel->overlong, bytes, length);
	channel->skipped += length;
}

static void report_overlong(Channel *channel)
{
	g_autofree struct envelope *envelope = g_steal_pointer(&channel->overlong);
	g_autofree char *why =
		channel->skipped > CHANNEL_LINE_LIMIT
			? g_strdup_printf("it is over %d MiB", CHANNEL_LINE_LIMIT >> 20)
			: g_strdup_printf("this user's unfinished messages are over %zu KiB",
	                                  channel->budget->limit >> 10);

	channel->skipped = 0;
	channel->listener->overlong_line(channel->owner, envelope, why);
}

static void deliver(Channel *channel, const char *line, size_t length)
{
	if (!channel->overlong && length <= CHANNEL_LINE_LIMIT)
		return channel->listener->line(channel->owner, line, length);

	skip_overlong(channel, line, length);
	report_overlong(channel);
}

/* `unseen` is where the bytes that were just read begin. */
static void deliver_lines(Channel *channel, size_t unseen)
{
	GString *received = channel->received;
	size_t start = 0;

	while (channel->listener) {
		const char *end = memchr(received->str + unseen, '\n', received->len - unseen);

		if (!end)
			break;
		deliver(channel, received->str + start, end - received->str - start);
		start = unseen = end - received->str + 1;
	}
	g_string_erase(received, 0, start);
	if (channel->overlong ||
	    received->len > (charge(channel) ? READ_SIZE : CHANNEL_LINE_LIMIT)) {
		skip_overlong(channel, received->str, received->len);
		g_string_truncate(received, 0);
	}
	shrink(&channel->received);
	charge(channel);
	if (channel->listener && channel->skipped > CHANNEL_ENDLESS_LINE) {
		channel->reader = sd_event_source_disable_unref(channel->reader);
		report_overlong(channel);
		if (channel->listener)
			break_off(channel, "it sent a line that does not end");
	}
}

static void release(void *data)
{
	Channel *channel = data;

	g_string_free(channel->received, true);
	g_string_free(channel->unsent, true);
	g_free(channel->overlong);
}

static int read_more(sd_event_source *source G_GNUC_UNUSED, void *data)
{
	Channel *channel = data;
	size_t unseen = channel->received->len;
	ssize_t got = read_in(channel);

	if (got < 0 && errno == EAGAIN)
		return 0;
	if (got <= 0) {
		channel->reader = sd_event_source_disable_unref(channel->reader);
		if (unseen > 0)
			g_string_append_c(channel->received, '\n');
	}
	g_rc_box_acquire(channel); /* a listener may free it */
	deliver_lines(channel, unseen);
	if (got <= 0 && channel->listener)
		channel->listener->input_ended(channel->owner);
	g_rc_box_release_full(channel, release);
	return 0;
}

static int on_readable(sd_event_source *source, int fd G_GNUC_UNUSED, uint32_t events G_GNUC_UNUSED,
                       void *channel)
{
	return read_more(source, channel);
}

/* Returns a negative errno. epoll refuses files with EPERM: they are always ready. */
static int watch(Channel *channel, sd_event *loop)
{
	struct stat status;

	if (fstat(channel->out, &status) < 0)
		return -errno;
	/* A terminal is shared with the shell, so it keeps its flags. */
	if (S_ISSOCK(status.st_mode) || S_ISFIFO(status.st_mode))
		fcntl(channel->out, F_SETFL, O_NONBLOCK);

	int r = sd_event_add_io(loop, &channel->reader, channel->in, EPOLLIN, on_readable, channel);

	if (r == -EPERM &&
	    (r = sd_event_add_defer(loop, &channel->reader, read_more, channel)) >= 0)
		r = sd_event_source_set_enabled(channel->reader, SD_EVENT_ON);
	if (r < 0)
		return r;
	r = sd_event_add_io(loop, &channel->writer, channel->out, 0, on_writable, channel);
	if (r < 0 && r != -EPERM)
		return r;
	if ((r = sd_event_add_defer(loop, &channel->alarm, on_alarm, channel)) < 0)
		return r;
	/* What the peer said before it hung up is delivered first. */
	sd_event_source_set_priority(channel->alarm, SD_EVENT_PRIORITY_IDLE);
	return sd_event_source_set_enabled(channel->alarm, SD_EVENT_OFF);
}

Channel *channel_new(sd_event *loop, int in, int out, const struct channel_listener *listener,
                     void *owner, GError **error)
{
	Channel *channel = g_rc_box_new(Channel);

	*channel = (Channel){
		.in = in,
		.out = out == in ? fcntl(in, F_DUPFD_CLOEXEC, 3) : out,
		.listener = listener,
		.owner = owner,
		.received = g_string_new(NULL),
		.unsent = g_string_new(NULL),
		.fd_to_give = -1,
		.fd_given = -1,
	};
	int r = channel->out < 0 ? -errno : watch(channel, loop);

	if (r >= 0)
		return channel;
	channel_free(channel);
	set_failure(error, -r, "cannot watch a connection: %s", g_strerror(-r));
	return NULL;
}

void channel_free(Channel *channel)
{
	channel->listener = NULL;
	if (channel->budget)
		channel->budget->used -= channel->charged;
	channel->budget = NULL;
	sd_event_source_disable_unref(channel->reader);
	sd_event_source_disable_unref(channel->writer);
	sd_event_source_disable_unref(channel->alarm);
	release_fd(&channel->in);
	release_fd(&channel->out);
	release_fd(&channel->fd_to_give);
	release_fd(&channel->fd_given);
	g_rc_box_release_full(channel, release);
}
