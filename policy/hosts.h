/* Where the jail may connect: the meaning of network.allow. Nothing here touches the network. */
#pragma once

#include <sys/socket.h>

#include "common/error.h"

struct endpoint {
	char host[256]; /* a name in lower case without a final dot, or an address in its usual form
	                 */
	int port;       /* 0 if none was given */
};

/* Takes HOST, HOST:PORT, [ADDRESS] or [ADDRESS]:PORT. */
bool endpoint_parse(const char *text, struct endpoint *endpoint);

/* HOST:PORT, as endpoint_parse() takes it. */
char *endpoint_text(const struct endpoint *endpoint);
/* False for a name. Any spelling that a resolver would take for an address counts, such as 0x7f.1.
 */
bool endpoint_address(const struct endpoint *endpoint, struct sockaddr_storage *address);
/* Whether it is, with no need to resolve it, somewhere other than the internet. */
bool endpoint_is_private(const struct endpoint *endpoint);
bool endpoint_is_loopback(const struct endpoint *endpoint);

/* Each entry must be one of those forms, perhaps after `*.`. */
bool hosts_check(const char *const *allowed, GError **error);
/* An entry without a port allows 80 and 443. `*.DOMAIN` allows names below DOMAIN, not DOMAIN. */
bool hosts_allow(const char *const *allowed, const struct endpoint *endpoint);

/* False for loopback, private, link-local and other special addresses, in any IPv6 disguise. */
bool address_is_public(const struct sockaddr *address);
