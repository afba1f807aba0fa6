/* Carries bytes between agentctl's stdin, stdout and stderr and the pipes of a jailed program. Ours
 * are shared with other processes, so they keep their flags, and each gets a thread that may block.
 */
#pragma once

#include "common/error.h"

typedef struct Pipes Pipes;

Pipes *pipes_new(void);
/* Takes `pipe`, the jail's end of `stream`, and starts to carry. Block signals first. */
bool pipes_connect(Pipes *pipes, int stream, int pipe, GError **error);
/* Takes the descriptor of EXEC_UNREAD. */
void pipes_take_unread(Pipes *pipes, int pipe);
/* While this is on, nothing more is taken from either side. */
void pipes_hold(Pipes *pipes, bool on);
/* Once the program has ended: delivers the rest of its output, and leaves in stdin what it did not
 * read. Fails if output was lost, other than to a reader that had gone or had stalled for
 * `patience_ms`. */
bool pipes_finish(Pipes *pipes, int patience_ms, GError **error);

/* write_all(), for a descriptor that may be non-blocking. */
bool write_waiting(int fd, const char *bytes, size_t length);
