/* The head of a request to an HTTP proxy. */
#pragma once

#include "policy/hosts.h"

enum {
	LONGEST_HEAD = 64 << 10 /* a longer one gets status 400 */
};

/* `head` runs up to and includes the blank line. For CONNECT, leaves `forward` alone; for a plain
 * request, appends the head to send to the server. */
bool request_parse(const char *head, size_t length, struct endpoint *target, GString *forward,
                   GError **error);
