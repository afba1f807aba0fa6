/* All that a monitor can ask of the launcher. An order is one byte, with a socket beside it; the
 * launcher forks a process that answers on that socket. */
#pragma once

#include "common/error.h"

enum order {
	/* It, and the home cleaner, first read the uid_t of the user that they work for. */
	ORDER_JAIL = 'J',
	/* The proxy for the next jail. It is forked only when that, or the monitor, needs it. */
	ORDER_PROXY = 'P',
	/* The keeper is shared, so only the first order forks one. */
	ORDER_KEEPER = 'K',
	/* Reads a uid_t, and writes its struct person. */
	ORDER_PERSON = 'W',
	ORDER_HOME_CLEANER = 'H',
	ORDER_LOG_READER = 'L',
	ORDER_POLICY_CHECKER = 'C',
	/* It serves one request. The launcher sends each other monitor this byte, with a socket to
	 * it. */
	ORDER_COLLECTOR = 'S',
};

/* Gives the monitor's end of the socket. */
bool order_place(int launcher, enum order order, int *socket, GError **error);
/* For the process that was ordered: tells the monitor why it cannot go on. */
void order_fail(int socket, const char *why);
