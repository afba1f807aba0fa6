#include <signal.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "common/files.h"
#include "tests/fuzz/support/fuzz.h"

__attribute__((constructor)) static void prepare(void)
{
	signal(SIGPIPE, SIG_IGN);
	/* A misuse of GLib is a finding. */
	g_log_set_always_fatal(G_LOG_LEVEL_CRITICAL | G_LOG_LEVEL_WARNING);
	g_setenv("XDG_CONFIG_HOME", "/nonexistent", true);
}

char *input_text(const uint8_t *data, size_t size)
{
	return g_strndup(size ? (const char *)data : "", strnlen((const char *)data, size));
}

static void free_line(void *line)
{
	g_string_free(line, true);
}

GPtrArray *input_lines(const uint8_t *data, size_t size)
{
	GPtrArray *lines = g_ptr_array_new_with_free_func(free_line);

	for (size_t start = 0, end; start < size; start = end + 1) {
		const uint8_t *feed = memchr(data + start, '\n', size - start);

		end = feed ? (size_t)(feed - data) : size;
		g_ptr_array_add(lines, g_string_new_len((const char *)data + start, end - start));
	}
	return lines;
}

int memory_file(const void *bytes, size_t size)
{
	int fd = memfd_create("input", MFD_CLOEXEC);

	g_assert(write_all(fd, bytes, size));
	return fd;
}

char *descriptor_path(int fd)
{
	return g_strdup_printf("/proc/self/fd/%d", fd);
}

void socket_pair(int pair[2])
{
	g_assert(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, pair) == 0);
}

void settle(sd_event *loop)
{
	while (sd_event_get_state(loop) != SD_EVENT_FINISHED && sd_event_run(loop, 0) > 0)
		continue;
}
