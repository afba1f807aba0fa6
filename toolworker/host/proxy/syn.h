/* The first packet of a connection that a program in the jail is trying to make. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>

struct syn {
	struct sockaddr_in from, to;
	uint32_t sequence;
};

/* `packet` begins with its IP header. */
bool syn_parse(const uint8_t *packet, size_t length, struct syn *syn);
/* Makes the program's connect() fail with ECONNREFUSED. */
void syn_refuse(int raw, const struct syn *syn);
