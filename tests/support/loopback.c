#include "tests/support/loopback.h"

#include <netinet/in.h>

#include "tests/support/test.h"

int loopback_listen(int *port)
{
	int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
	struct sockaddr_in at = { AF_INET, 0, { htonl(INADDR_LOOPBACK) } };
	socklen_t size = sizeof at;

	assert_return_code(bind(listener, (struct sockaddr *)&at, size), errno);
	assert_return_code(listen(listener, SOMAXCONN), errno);
	assert_return_code(getsockname(listener, (struct sockaddr *)&at, &size), errno);
	*port = ntohs(at.sin_port);
	return listener;
}
