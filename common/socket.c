#include "common/socket.h"

#include <stddef.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <systemd/sd-daemon.h>

#include "common/scope.h"

struct address {
	struct sockaddr_un name;
	socklen_t length;
};

static bool open_socket(const char *text, struct address *address, int *fd, GError **error)
{
	*address = (struct address){
		.name.sun_family = AF_UNIX,
		.length = offsetof(struct sockaddr_un, sun_path) + strlen(text),
	};
	size_t room = sizeof address->name.sun_path;

	if (!*text || g_strlcpy(address->name.sun_path, text, room) >= room)
		return failure(error, "a socket's path must have 1 to %zu bytes: %s", room - 1,
		               text);
	if (text[0] == '@')
		address->name.sun_path[0] = '\0';
	*fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	return *fd >= 0 || failure_errno(error, "cannot make a socket");
}

bool socket_connect(const char *address, int *fd, GError **error)
{
	struct address to;
	auto_fd int made = -1;

	if (!open_socket(address, &to, &made, error))
		return false;
	if (connect(made, (struct sockaddr *)&to.name, to.length) < 0)
		return failure_errno(error, "cannot connect to %s", address);
	*fd = g_steal_fd(&made);
	return true;
}

static bool is_abandoned(const char *address)
{
	g_autoptr(GError) error = NULL;
	auto_fd int probe = -1;
	struct stat status;

	return lstat(address, &status) == 0 && S_ISSOCK(status.st_mode) &&
	       !socket_connect(address, &probe, &error) && error->code == ECONNREFUSED;
}

bool socket_listen(const char *address, int *fd, GError **error)
{
	struct address at;
	auto_fd int made = -1;

	if (!open_socket(address, &at, &made, error))
		return false;
	if (address[0] != '@' && is_abandoned(address))
		unlink(address);
	/* The file takes the socket's mode, so it is never open to others. */
	if (fchmod(made, 0600) < 0 || bind(made, (struct sockaddr *)&at.name, at.length) < 0 ||
	    listen(made, SOMAXCONN) < 0)
		return failure_errno(error, "cannot listen on %s", address);
	*fd = g_steal_fd(&made);
	return true;
}

int socket_inherited(void)
{
	bool passed = sd_listen_fds(true) == 1 &&
	              sd_is_socket(SD_LISTEN_FDS_START, AF_UNIX, SOCK_STREAM, true) > 0;

	return passed ? SD_LISTEN_FDS_START : -1;
}

bool socket_peer(int fd, struct ucred *peer, GError **error)
{
	socklen_t size = sizeof *peer;

	return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, peer, &size) == 0 ||
	       failure_errno(error, "cannot tell who connected");
}

union one_fd {
	struct cmsghdr header;
	char space[CMSG_SPACE(sizeof(int))];
};

ssize_t socket_write_with_fd(int socket, const void *bytes, size_t length, int fd)
{
	union one_fd control = { .space = { 0 } };
	struct msghdr message = { .msg_iov = &(struct iovec){ (void *)bytes, length },
		                  .msg_iovlen = 1 };

	if (fd >= 0) {
		control.header.cmsg_level = SOL_SOCKET;
		control.header.cmsg_type = SCM_RIGHTS;
		control.header.cmsg_len = CMSG_LEN(sizeof fd);
		memcpy(CMSG_DATA(&control.header), &fd, sizeof fd);
		message.msg_control = &control;
		message.msg_controllen = sizeof control;
	}
	return TEMP_FAILURE_RETRY(sendmsg(socket, &message, MSG_NOSIGNAL));
}

ssize_t socket_read_with_fd(int socket, void *bytes, size_t most, int *fd)
{
	union one_fd control = { .space = { 0 } };
	struct msghdr message = {
		.msg_iov = &(struct iovec){ bytes, most },
		.msg_iovlen = 1,
		.msg_control = &control,
		.msg_controllen = CMSG_LEN(sizeof *fd), /* no padding, which would hold a second */
	};

	ssize_t got = TEMP_FAILURE_RETRY(recvmsg(socket, &message, MSG_CMSG_CLOEXEC));

	*fd = -1;
	if (got > 0 && control.header.cmsg_level == SOL_SOCKET &&
	    control.header.cmsg_type == SCM_RIGHTS)
		memcpy(fd, CMSG_DATA(&control.header), sizeof *fd);
	return got;
}

bool socket_send_fd(int socket, char tag, int fd)
{
	return socket_write_with_fd(socket, &tag, 1, fd) == 1;
}

bool socket_receive_fd(int socket, char *tag, int *fd)
{
	return socket_read_with_fd(socket, tag, 1, fd) == 1;
}
