/* One connection, as the monitor holds it: the client, the log, and the processes that serve it. */
#pragma once

#include <sys/stat.h>

#include "toolworker/host/monitor/audit_log.h"
#include "toolworker/host/monitor/client.h"
#include "toolworker/host/monitor/link.h"
#include "toolworker/host/monitor/records.h"
#include "toolworker/shared/settings.h"

enum {
	MOST_CALLS = 256 /* at once; and as many other requests again */
};

enum peer {
	JAIL,
	PROXY,
	KEEPER,
	HOME_CLEANER,
	LOG_READER,
	POLICY_CHECKER,
	COLLECTOR,
	PEERS
};

struct session {
	const Settings *settings;
	Catalogue *catalogue; /* this connection's own */
	sd_event *loop;
	int launcher;
	AuditLog *log;
	struct client client;
	struct link links[PEERS];

	struct {
		struct stat workspace; /* as it was when the jail was ordered */
		bool was_lost;         /* and the model has yet to be told */
		bool has_jobs;
		/* It was ordered before the client spoke, and has yet to answer. */
		bool is_early;
		json_t *jobs; /* by the label of the call that left each running */
	} jail;
	struct {
		/* Lists of entries as in network.allow, or null for none. */
		json_t *once, *granted, *declined;
		json_t *signing; /* the uses of ssh keys that are allowed for the conversation */
		GQueue waiting;  /* for a person; the first is being asked about */
		bool is_flooded; /* more than a person could answer came meanwhile */
		int64_t quiet_until; /* before which nothing more is asked */
		json_t *unasked;     /* the first entries that came in that time */
	} network;
	struct {
		GPtrArray *published; /* see ports.c */
		unsigned announced;
	} ports;
	struct {
		GPtrArray *all;  /* null until they are first needed */
		GQueue lists;    /* requests for tools/list that wait for them */
		json_t *notices; /* for the user, with the next list */
	} servers;
	const char *program; /* the call of `agentctl exec`, of which there is one at a time */
	bool keeper_is_slow; /* it has spoken of a first checkpoint */
	unsigned keepers_lost;
	/* In status and the log. By it a new keeper finds the steps that the last had open. */
	char name[LABEL_SIZE];
	int64_t began;

	GPtrArray *calls; /* in flight, oldest first */
	unsigned relayed; /* other requests that wait for a link */
	GString *notes;   /* for the model, with the next result */
};

static inline struct session *session_of(const struct link *link)
{
	return link->owner;
}

/* A record for this session's log. */
json_t *session_record(const struct session *session, const char *event);
/* Takes over the record. A failure is reported on stderr too. */
bool session_log(struct session *session, json_t *record, GError **error);

/* For a request of the client's that waits for another process. Exactly one of `result` and `error`
 * is set, and the error's message is fit for the client. */
typedef void relay_handler(struct session *session, const struct request *request, json_t *result,
                           const GError *error);
/* Takes over `params`. The handler is called once, perhaps before this returns. */
void session_relay(struct session *session, enum peer peer, const char *method, json_t *params,
                   const struct request *request, relay_handler *handler);

/* Adds a line for the model to the next result, unless that has it or has many. */
void session_note(struct session *session, const char *format, ...) G_GNUC_PRINTF(2, 3);

bool session_needs_keeper(const struct session *session);
/* Starts the jail and the keeper. If one cannot start, the first call that needs it tries again. */
void session_order_ahead(struct session *session);
/* Tells the keeper whether the jail has processes running between calls. */
void session_follow_jobs(struct session *session, bool running);
bool session_is_idle(const struct session *session);

/* Takes no more calls, and ends the loop once those that are running have finished. */
void session_wind_down(struct session *session, const char *reason);
/* The same, but cancels them. */
void session_break_off(struct session *session, const char *reason);
/* The same, on someone's order: it is on record, and the client is told. */
void session_stop(struct session *session, const char *reason);
/* `id` is that of the connection, a call or a job. */
void session_record_stop(struct session *session, const char *id, const char *reason);
