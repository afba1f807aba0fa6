/* What the person has let the jail's network do, beyond the configuration, and the proxy's requests
 * that wait for their answer. One question is open at a time. */
#pragma once

#include "toolworker/host/monitor/session.h"

/* Whether network.ask lets this session's person add hosts and ports. */
bool consent_check(const struct session *session, GError **error);
bool consent_covers(const struct session *session, const struct endpoint *endpoint);

struct wish {
	const char *entry; /* as in network.allow, or the use of an ssh key */
	const char *question;
	bool is_signature; /* then "once" is one signature, and neither "always" nor "no" is kept */
};

/* Answers the proxy's request, which is the caller's to record. `refusal` is null for a yes. */
typedef void consent_handler(struct session *session, json_t *id, json_t *params,
                             const char *refusal);
/* Asks a person. The handler is called once, perhaps before this
 * returns, unless the proxy ends first. */
void consent_seek(struct session *session, json_t *id, json_t *params, const struct wish *wish,
                  consent_handler *handler);

/* `scope` is a SCOPE_ name. Each is recorded first. */
bool consent_grant(struct session *session, const char *entry, const char *scope, GError **error);
bool consent_forget(struct session *session, const char *entry, GError **error);

/* When the last running command ends: what was allowed once no longer is. */
void consent_expire(struct session *session);
/* When the proxy ends. */
void consent_lose_proxy(struct session *session);
void consent_clear(struct session *session);
