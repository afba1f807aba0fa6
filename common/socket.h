/* Unix stream sockets. An address that begins with '@' is abstract: it leaves no file. */
#pragma once

#include <sys/socket.h>

#include "common/error.h"

/* Listens at `address`, with mode 0600, replacing a socket that nobody listens on. */
bool socket_listen(const char *address, int *fd, GError **error);
/* The listening socket that systemd or agentctl passed in, or -1. */
int socket_inherited(void);
bool socket_connect(const char *address, int *fd, GError **error);
bool socket_peer(int fd, struct ucred *peer, GError **error);

/* As write() and read(), with a descriptor beside the bytes unless that is -1. */
ssize_t socket_write_with_fd(int socket, const void *bytes, size_t length, int fd);
ssize_t socket_read_with_fd(int socket, void *bytes, size_t most, int *fd);

/* One byte, with a descriptor beside it unless that is -1. Both are false once the other end has
 * gone. */
bool socket_send_fd(int socket, char tag, int fd);
bool socket_receive_fd(int socket, char *tag, int *fd);
