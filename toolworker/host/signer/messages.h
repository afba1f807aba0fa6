/* Reading the ssh-agent protocol (draft-ietf-sshm-ssh-agent). A message is without its length. */
#pragma once

#include "common/error.h"
#include "common/json.h"

enum {
	SSH_AGENT_FAILURE = 5,
	SSH_AGENTC_REQUEST_IDENTITIES = 11,
	SSH_AGENT_IDENTITIES_ANSWER = 12,
	SSH_AGENTC_SIGN_REQUEST = 13,
	SSH_AGENTC_EXTENSION = 27,
};

enum agent_request {
	AGENT_LIST,
	AGENT_SIGN,
	AGENT_BIND, /* names the server, so that the agent can hold a key to its `ssh-add -h` */
	AGENT_UNKNOWN_EXTENSION, /* clients try these, and do without */
	AGENT_FORBIDDEN,
};

enum agent_request agent_request_kind(GBytes *request);

/* For AGENT_SIGN, and the agent's answer to AGENT_LIST: {key, comment}, with the `user` of a login
 * or the `namespace` of `ssh-keygen -Y sign`. Anything else, such as a certificate, is an error. */
json_t *signature_describe(GBytes *request, GBytes *keys, GError **error);
