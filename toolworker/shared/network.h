/* The jail's network, worked out from the configuration, and what the processes that make it say to
 * each other. docs/architecture.md follows one connection through them. */
#pragma once

#include "common/json.h"
#include "common/scope.h"
#include "common/socket.h"
#include "policy/hosts.h"

#define JAIL_RESOLVER "127.0.0.53"
#define JAIL_SSH_AGENT "/.ssh-agent"

enum {
	PROXY_PORT = 3128, /* on the jail's loopback */
	MOST_PORTS = 64,   /* of each kind */
};

/* A port on one side's loopback that leads to a port on the other's. */
struct forward {
	struct endpoint from, to;
};

struct network {
	bool enabled;        /* or else the jail has its loopback and nothing more */
	bool has_http_proxy; /* on PROXY_PORT, and $https_proxy names it */
	char **listed;       /* all that the configuration allows, as hosts_allow() takes it */
	GArray *host_ports;  /* of struct forward, from the jail */
	GArray *published;   /* of struct forward, from the host */
	char *grants_dir;    /* holds the hosts that were allowed for good */
	char *ssh_agent;     /* the path of the user's; null if the jail gets none */
	/* Null, null and -1 without credentials. */
	char **credential_hosts; /* each with its port */
	char *injector;
	int injector_settings; /* a memory file */
};

/* The sockets in the jail on which a program can first be heard. When one is, the supervisor sends
 * them all to the proxy, each beside its letter. From then on the proxy sends it a struct
 * sockaddr_in whenever it needs a TCP socket in the jail, and gets one beside DOOR_SOCKET: bound to
 * that address, whoever's it is, unless the port is 0. */
enum door {
	DOOR_DNS = 'D',
	DOOR_SYN = 'S', /* raw: the first packet of each connection to elsewhere */
	DOOR_HTTP_PROXY = 'H',
	DOOR_HOST_PORT = 'P',
	DOOR_SSH_AGENT = 'A',
	DOOR_END = '.', /* no socket: that was all */
	DOOR_SOCKET = 'T',
};

/* For each connection to a credential's host, the proxy sends the injector a socket. On that come a
 * struct endpoint, and then the jail's connection. The injector sends JSON: {dial}, a note as
 * {text}, or a record for the log. It gets one of these back, beside a connection to the host if it
 * dialled. The signer is served alike, but without the endpoint, and it does not dial. */
enum line_reply {
	LINE_YES = 'Y',
	LINE_NO = 'N',
};

/* Takes over the message, and waits for the monitor to have dealt with it. */
static inline bool tell_proxy(int line, json_t *message)
{
	auto_fd int none = -1;
	char reply;

	return json_write_line(line, message) && socket_receive_fd(line, &reply, &none) &&
	       reply == LINE_YES;
}

/* Takes PORT or FROM:TO. */
bool forward_parse(const char *text, struct forward *forward, GError **error);
/* Takes [http://][USER:PASSWORD@]HOST[:PORT]. `login` gets USER:PASSWORD, or null; errors never
 * quote it. */
bool upstream_parse(const char *url, struct endpoint *at, char **login, GError **error);
