/* Ctrl-C, and the signals that end agentctl. They are only noted, so that the daemons are stopped
 * and the terminal is put back on the way out. Both make a blocking call fail with EINTR. */
#pragma once

#include <poll.h>
#include <stdbool.h>

enum {
	FOREVER = -1
};

void interrupt_catch(void);

/* How often the user has pressed Ctrl-C. A signal that ends agentctl counts as many times. */
int interrupt_count(void);
/* Sets the count back to 0, unless agentctl must end; returns whether it may go on. */
bool interrupt_forgive(void);
/* Acts as if this signal had come. */
void interrupt_note(int signal);
/* Dies of the signal that asked for that, if one did. */
void interrupt_pass_on(void);

/* poll(), but false at once if the count is above `tolerated`, or rises while it waits. */
bool interrupt_poll(struct pollfd *fds, int count, int timeout_ms, int tolerated);
/* Returns false if an interrupt cut the sleep short. */
bool interrupt_sleep(int ms);
/* Whether `fd` became readable before the timeout and before any interrupt. */
bool wait_readable(int fd, int timeout_ms);

/* For a read() inside a library, which misses a signal that comes just before it: while this is on,
 * an interrupt breaks into system calls again every second. */
void interrupt_insist(bool on);
