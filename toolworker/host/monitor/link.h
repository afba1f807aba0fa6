/* The monitor's line to another process. The launcher is asked for that process when it is first
 * needed, and again after it has ended. */
#pragma once

#include "common/rpc.h"
#include "toolworker/shared/orders.h"

struct link;

struct link_kind {
	enum order order;
	const char *name;      /* such as "the keeper" */
	const char *when_lost; /* what to say if it ends with a request unanswered */
	/* All that it may say unasked, beginning with LINK_FAILED. A handler's owner is the link.
	 */
	const struct rpc_method *methods;
	bool distrusted; /* it is ended at its first malformed message */
	/* The rest are optional. */
	bool (*opening)(struct link *link, GError **error);
	void (*greet)(struct link *link, int socket); /* with bytes that are not JSON */
	void (*opened)(struct link *link);
	void (*closed)(struct link *link);
};

struct link {
	const struct link_kind *kind;
	void *owner;
	sd_event *loop;
	int launcher;

	Rpc *rpc; /* null while there is no process */
	struct rpc_service service;
	char *failure; /* why the last one failed, if that is known */
	bool ending;   /* it has been told to end */
	bool rejected; /* for a malformed message */
};

void link_take_failure(void *data, json_t *params);
#define LINK_FAILED \
	{ \
		"failed", .notification = link_take_failure \
	}

/* Does nothing to one that is open. Requests queue in the socket while the process starts. */
bool link_open(struct link *link, GError **error);
/* Like rpc_request(), but it opens the link, and 0 comes with an error. */
json_int_t link_request(struct link *link, const char *method, json_t *params,
                        rpc_reply_handler *handler, void *context, GError **error);
/* For a request whose reply only says that it has been dealt with. */
rpc_reply_handler link_ignore_reply;
/* These do nothing to a link that is closed. */
void link_notify(struct link *link, const char *method, json_t *params);
void link_forget(struct link *link, json_int_t request);
bool link_is_waiting(const struct link *link);

/* What to tell the client about the error that a handler was given. */
const char *link_explain(const struct link *link, const GError *error);

/* Has the process end. The link closes, and its requests fail, only once it has. */
void link_end(struct link *link);
/* The same, because of what it sent. */
void link_reject(struct link *link);
/* Hangs up at once, and calls no handler. */
void link_close(struct link *link);
