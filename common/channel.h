/* Lines over a socket or a pair of pipes, without blocking and in bounded memory. */
#pragma once

#include "common/envelope.h"
#include "common/error.h"
#include "common/scope.h"

/* The one reason for an end that is the peer's own doing. */
#define CHANNEL_CLOSED "it closed the connection"

enum {
	CHANNEL_LINE_LIMIT = 16 << 20,    /* a longer message is refused, under its own id */
	CHANNEL_ENDLESS_LINE = 64 << 20,  /* past this, no line feed is waited for */
	CHANNEL_BACKLOG_LIMIT = 64 << 20, /* a peer with more than this unread is disconnected */
};

typedef struct Channel Channel;

/* The bytes that several channels, such as all of one user's, may hold between them. */
struct budget {
	_Atomic size_t limit, used;
};

/* These run from the event loop, never from inside channel_send(). Each may free the channel. */
struct channel_listener {
	void (*line)(void *owner, const char *line, size_t length);
	void (*overlong_line)(void *owner, const struct envelope *envelope, const char *why);
	/* The peer will send no more, but may still be reading. */
	void (*input_ended)(void *owner);
	/* Nothing more can be sent or received. */
	void (*broken)(void *owner, const char *why);
};

/* Takes both descriptors, which may be the same one, even when it fails. */
Channel *channel_new(sd_event *loop, int in, int out, const struct channel_listener *listener,
                     void *owner, GError **error);
void channel_free(Channel *channel);

/* Past it, a long line is skipped and a peer that does not read is dropped. The budget must outlive
 * the channel. */
void channel_set_budget(Channel *channel, struct budget *budget);

void channel_send(Channel *channel, const json_t *message);
/* Takes `fd`, which reaches the peer no later than the next message does, if this is a socket. */
void channel_give_fd(Channel *channel, int fd);
/* From now on the last descriptor that the peer gave is kept. Others have the kernel drop them. */
void channel_accept_fds(Channel *channel);
/* That descriptor, or -1. */
int channel_take_fd(Channel *channel);
/* Lets a socket's peer see the end of its input. Send nothing afterwards. */
void channel_shut(Channel *channel);
/* Bytes that the peer has not taken yet. */
size_t channel_backlog(const Channel *channel);
/* Blocks until the backlog is sent, or the peer has taken nothing for `patience_ms`. */
void channel_flush(Channel *channel, int patience_ms);
