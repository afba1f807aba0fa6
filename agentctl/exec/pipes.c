#include "agentctl/exec/pipes.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include "agentctl/interrupt.h"
#include "common/exec.h"
#include "common/scope.h"

enum {
	CHUNK = 256 << 10,
	/* A program that reads no more of a pipe than this leaves the rest for whoever is next. */
	EXACT_BYTES = 64 << 10,
	BULK = 4 << 20, /* from then on, throughput matters more than latency */
	LARGE_PIPE = 1 << 20,
	GATHER_US = 200,
};

struct pump {
	Pipes *pipes;
	GThread *thread;
	int from, to;
	int lost;     /* the errno of a read or a write that failed */
	char *buffer; /* of CHUNK bytes */
};

struct Pipes {
	int ended;         /* readable once the program has */
	int done, running; /* each thread adds one to `done` at its end */
	int unread;        /* the program's end of its stdin, if ours is a file */
	off_t unsent;
	GMutex gate;
	struct pump pumps[STREAMS];
};

Pipes *pipes_new(void)
{
	Pipes *pipes = g_new0(Pipes, 1);

	pipes->ended = eventfd(0, EFD_CLOEXEC);
	pipes->done = eventfd(0, EFD_CLOEXEC);
	pipes->unread = -1;
	return pipes;
}

bool write_waiting(int fd, const char *bytes, size_t length)
{
	for (size_t done = 0; done < length;) {
		ssize_t written = write(fd, bytes + done, length - done);

		if (written < 0 && errno != EAGAIN && errno != EINTR)
			return false;
		if (written < 0)
			poll(&(struct pollfd){ fd, POLLOUT }, 1, -1);
		done += MAX(written, 0);
	}
	return true;
}

static bool is_pipe(int fd)
{
	struct stat status;

	return fstat(fd, &status) == 0 && S_ISFIFO(status.st_mode);
}

static bool is_device(int fd)
{
	struct stat status;

	return fstat(fd, &status) == 0 && S_ISCHR(status.st_mode);
}

static int bytes_waiting(int pipe)
{
	int count = 0;

	ioctl(pipe, FIONREAD, &count);
	return count;
}

/* False if the program has ended, or the reader has gone, and nothing is left to do. */
static bool await_bytes(struct pump *pump)
{
	struct pollfd watched[] = { { pump->from, POLLIN },
		                    { pump->pipes->ended, POLLIN },
		                    { is_pipe(pump->to) ? pump->to : -1 } };
	bool is_input = pump->from == STDIN_FILENO;

	/* After a hold, the bytes may have gone to a question. */
	do {
		poll(watched, G_N_ELEMENTS(watched), -1);
		g_mutex_lock(&pump->pipes->gate);
		g_mutex_unlock(&pump->pipes->gate);
	} while (is_input && poll(watched, G_N_ELEMENTS(watched), 0) <= 0);
	return watched[0].revents && !watched[2].revents && !(is_input && watched[1].revents);
}

/* Of the jail's pipe. False if the program has closed it, or has ended. */
static bool await_room(struct pump *pump)
{
	struct pollfd watched[] = { { pump->to, POLLOUT }, { pump->pipes->ended, POLLIN } };

	return poll(watched, G_N_ELEMENTS(watched), -1) > 0 && watched[0].revents == POLLOUT;
}

static void enlarge(int pipe)
{
	if (fcntl(pipe, F_GETPIPE_SZ) < LARGE_PIPE)
		fcntl(pipe, F_SETPIPE_SZ, LARGE_PIPE);
}

/* From pipe to pipe the kernel moves pages, and copies nothing. */
static void splice_all(struct pump *pump)
{
	for (int64_t total = 0; await_bytes(pump);) {
		ssize_t moved =
			splice(pump->from, NULL, pump->to, NULL, LARGE_PIPE, SPLICE_F_NONBLOCK);

		if (moved == 0 || (moved < 0 && errno != EAGAIN))
			return;
		if (moved > 0 && total < BULK && (total += moved) >= BULK) {
			enlarge(pump->from);
			enlarge(pump->to);
		}
		/* Or each of the writer's buffers would wake us, and then the reader. */
		if (total >= BULK && moved >= PIPE_BUF && moved < CHUNK / 2)
			g_usleep(GATHER_US);
		if (moved < 0 && pump->from != STDIN_FILENO)
			poll(&(struct pollfd){ pump->to, POLLOUT }, 1, -1);
		else if (moved < 0 && !await_room(pump))
			return;
	}
}

/* Shows the program a copy of one buffer at a time, and takes from stdin only what it has read. A
 * pipe of one page has room again only when it is empty. False if the input has ended. */
static bool feed_exactly(struct pump *pump)
{
	int usual_size = fcntl(pump->to, F_GETPIPE_SZ);
	bool wants_more = true;

	fcntl(pump->to, F_SETPIPE_SZ, 1);
	for (ssize_t total = 0; total < EXACT_BYTES;) {
		ssize_t shown = wants_more && await_bytes(pump)
		                        ? tee(pump->from, pump->to, CHUNK, SPLICE_F_NONBLOCK)
		                        : 0;

		if (shown == 0 || (shown < 0 && errno != EAGAIN))
			return false;
		wants_more = await_room(pump);
		shown -= bytes_waiting(pump->to);
		if (shown > 0 && read(pump->from, pump->buffer, shown) > 0)
			total += shown;
	}
	fcntl(pump->to, F_SETPIPE_SZ, usual_size);
	return wants_more;
}

/* Returns how many bytes it has read and could not pass on. */
static off_t feed_copies(struct pump *pump)
{
	while (await_bytes(pump)) {
		ssize_t got = read(pump->from, pump->buffer, CHUNK);

		/* A closed stdin, or a terminal that has hung up, has merely ended. */
		if (got < 0 && errno != EAGAIN && errno != EBADF &&
		    !(errno == EIO && is_device(pump->from)))
			pump->lost = errno;
		if (got == 0 || (got < 0 && errno != EAGAIN))
			break;
		for (ssize_t done = 0, written; done < got; done += MAX(written, 0))
			if ((written = write(pump->to, pump->buffer + done, got - done)) < 0 &&
			    !await_room(pump))
				return got - done;
	}
	return 0;
}

static void *carry_input(void *data)
{
	struct pump *pump = data;

	if (!is_pipe(pump->from))
		pump->pipes->unsent = feed_copies(pump);
	else if (feed_exactly(pump))
		splice_all(pump);
	release_fd(&pump->to);
	eventfd_write(pump->pipes->done, 1);
	return NULL;
}

static void copy_output(struct pump *pump)
{
	for (ssize_t got; await_bytes(pump) && (got = read(pump->from, pump->buffer, CHUNK)) > 0;)
		if (!write_waiting(pump->to, pump->buffer, got)) {
			pump->lost = errno == EPIPE ? 0 : errno;
			return;
		}
}

/* Closing the jail's pipe early gives the program the SIGPIPE that it would have had outside. */
static void *carry_output(void *data)
{
	struct pump *pump = data;

	(is_pipe(pump->to) ? splice_all : copy_output)(pump);
	release_fd(&pump->from);
	eventfd_write(pump->pipes->done, 1);
	return NULL;
}

bool pipes_connect(Pipes *pipes, int stream, int pipe, GError **error)
{
	auto_fd int owned = pipe;
	struct pump *pump = &pipes->pumps[stream];
	bool is_input = stream == STDIN_FILENO;

	if (pump->thread || !is_pipe(pipe) || fcntl(pipe, F_SETFL, O_NONBLOCK) < 0)
		return failure(error, "the jail sent something other than a pipe");
	pump->pipes = pipes;
	pump->buffer = g_malloc(CHUNK);
	pump->from = is_input ? stream : pipe;
	pump->to = is_input ? pipe : stream;
	pump->thread = g_thread_try_new(NULL, is_input ? carry_input : carry_output, pump, error);
	if (!pump->thread)
		return false;
	g_steal_fd(&owned);
	pipes->running++;
	return true;
}

/* A pipe's writer must learn that the program has closed it, so there we keep no reader. */
void pipes_take_unread(Pipes *pipes, int pipe)
{
	release_fd(&pipes->unread);
	pipes->unread = pipe;
	if (lseek(STDIN_FILENO, 0, SEEK_CUR) < 0)
		release_fd(&pipes->unread);
}

void pipes_hold(Pipes *pipes, bool on)
{
	(on ? g_mutex_lock : g_mutex_unlock)(&pipes->gate);
}

bool pipes_finish(Pipes *pipes, int patience_ms, GError **error)
{
	int lost = 0;
	const char *what = NULL;
	eventfd_t done;

	eventfd_write(pipes->ended, 1);
	for (; pipes->running > 0; pipes->running -= (int)done)
		if (!wait_readable(pipes->done, patience_ms) ||
		    eventfd_read(pipes->done, &done) < 0)
			return true; /* agentctl is about to exit, and the threads with it */
	for (int i = 0; i < STREAMS; i++) {
		g_clear_pointer(&pipes->pumps[i].thread, g_thread_join);
		g_free(pipes->pumps[i].buffer);
		if (pipes->pumps[i].lost) {
			lost = pipes->pumps[i].lost;
			what = i == STDIN_FILENO ? "read the program's input"
			                         : "write the program's output";
		}
	}
	if (pipes->unread >= 0)
		lseek(STDIN_FILENO, -(pipes->unsent + bytes_waiting(pipes->unread)), SEEK_CUR);
	release_fd(&pipes->unread);
	close(pipes->ended);
	close(pipes->done);
	g_free(pipes);
	return !lost || failure(error, "cannot %s: %s", what, g_strerror(lost));
}
