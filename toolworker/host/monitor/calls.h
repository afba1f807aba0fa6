/* A tool call's way through the monitor: record, checkpoint, run, checkpoint, record, reply. One
 * that needs approval stops at the policy, and goes round again once a person has given it. */
#pragma once

#include "toolworker/host/monitor/session.h"

enum {
	MOST_CALLS = 256,
	LABEL_SIZE = 13,
};

struct pending_call {
	struct session *session;
	char label[LABEL_SIZE]; /* its name in the audit log */
	int64_t began;
	json_t *id; /* the client's; null when no reply is due */
	json_t *params;
	const char *name;
	json_t *arguments;

	json_int_t request;    /* to the worker, while it runs */
	json_int_t question;   /* to a legacy client, while a person decides */
	json_int_t checkpoint; /* to the keeper, before it runs and after */
	bool watched;          /* the keeper knows of it */
	json_t *reply;         /* the worker's, while the keeper looks at what changed */
	json_t *report;        /* the keeper's */
	bool cancelled;
	char *rule;           /* that denied it, or asked */
	const char *approval; /* how it was approved */
	int64_t progress;
	GString *notes; /* for the model, after the result */
};

/* From the client. */
void calls_begin(void *owner, json_t *id, json_t *params);
void calls_cancel(void *owner, json_t *params);
/* From the worker. */
void calls_relay_progress(void *owner, json_t *params);

/* For checkpoints.c: the keeper has had its look, before the call and after it. */
void call_run(struct pending_call *call);
void call_conclude(struct pending_call *call);
void call_fail(struct pending_call *call, const char *outcome, const char *why);
void call_tell_progress(struct pending_call *call, const char *text);
/* Whether it waits for nobody but a person. */
bool call_awaits_person(const struct pending_call *call);
/* Takes over the result, which is {outcome, text} and perhaps an image or a diff; frees the call.
 */
void call_finish(struct pending_call *call, json_t *result);

void calls_cancel_all(struct session *session);
/* Ends the calls that wait for a person. */
void calls_abandon_questions(struct session *session);
/* Ends them all in the log, without waiting for the worker. */
void calls_write_off(struct session *session);
