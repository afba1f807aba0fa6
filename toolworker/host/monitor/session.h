/* What the parts of the monitor share. */
#pragma once

#include <sys/socket.h>
#include <sys/stat.h>

#include "common/rpc.h"
#include "toolworker/host/monitor/audit_log.h"
#include "toolworker/shared/person.h"
#include "toolworker/shared/settings.h"

struct session {
	const Settings *settings;
	sd_event *loop;
	AuditLog *log;
	int launcher;

	Rpc *client;
	struct ucred peer;
	struct person person; /* the peer, or whom agentd speaks for */
	bool may_speak_for_others;
	bool initialized;
	bool can_elicit;
	char *conversation;

	Rpc *worker; /* null while there is no jail */
	Rpc *proxy;
	struct stat workspace; /* as it was when the jail was ordered */
	char *jail_failure;    /* why the last jail could not be built */
	bool jail_was_lost;    /* and the model has yet to be told */
	bool jobs_running;

	Rpc *keeper;          /* null until one is needed */
	char *keeper_failure; /* why the last one ended */
	bool keeper_is_slow;  /* it has spoken of a first checkpoint */
	GString *news;        /* for the model, with the next result */

	GPtrArray *calls; /* of struct pending_call, oldest first */
	unsigned queries; /* other requests that wait for a reply */
	bool ending;      /* it exits once nothing waits */
};

/* Call this whenever something has stopped waiting. */
void session_end_if_idle(struct session *session);
/* Refuses the request, and is false, unless the person may use the workspace. */
bool session_admits(struct session *session, json_t *id);
