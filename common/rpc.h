/* JSON-RPC 2.0, one message a line, in both directions. Every socket here speaks through this.
 * An Rpc belongs to the thread that runs its loop, in a process that ignores SIGPIPE.
 * Functions take over the `params` and `result` given to them; handlers only borrow theirs. */
#pragma once

#include "common/error.h"
#include "common/json.h"
#include "common/scope.h"

/* The domain of errors from a peer; the code is the JSON-RPC one. */
#define RPC_ERROR g_quark_from_static_string("json-rpc")

enum rpc_code {
	RPC_PARSE_ERROR = -32700,
	RPC_INVALID_REQUEST = -32600,
	RPC_METHOD_NOT_FOUND = -32601,
	RPC_INVALID_PARAMS = -32602,
	RPC_INTERNAL_ERROR = -32603,
	RPC_REFUSED = -32001,      /* not permitted, or past a limit */
	RPC_DISCONNECTED = -32099, /* made here, when the peer goes before it replies */
};

/* Parsed, a value takes up to 250 bytes, however few it took to write. */
enum {
	RPC_VALUE_LIMIT = 250000 /* in a message; one with more is refused, under its own id */
};

typedef struct Rpc Rpc;
struct budget;

/* `params` is always an object. A request's handler must reply, now or later. */
struct rpc_method {
	const char *name;
	void (*request)(void *owner, json_t *id, json_t *params);
	void (*notification)(void *owner, json_t *params);
	unsigned permission; /* for the service's `permits` */
};

/* Every member is optional. Any handler may free the Rpc. */
struct rpc_service {
	const struct rpc_method *methods; /* ends with an empty row */
	/* The peer will send no more but still reads. Without this, that counts as closed. */
	void (*input_ended)(void *owner);
	/* Called once, after all unanswered requests have failed. Later sends are dropped. */
	void (*closed)(void *owner, const char *why);
	/* Asked before every handler. If false, it must have refused the request; `id` is null for
	 * a notification. It alone must not free the Rpc. */
	bool (*permits)(void *owner, unsigned permission, json_t *id, json_t *params);
	/* For a peer that never errs unless it is subverted: called instead of refusing a message
	 * that is not valid or names no method of ours, and for a reply that has no result or no
	 * request. */
	void (*malformed)(void *owner);
};

/* Exactly one of `result` and `error` is set. */
typedef void rpc_reply_handler(void *context, json_t *result, const GError *error);

/* Takes both descriptors, which may be the same one. `service` may be null. */
Rpc *rpc_new(sd_event *loop, int in, int out, const struct rpc_service *service, void *owner,
             GError **error);
/* Calls no handler. */
void rpc_free(Rpc *rpc);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Rpc, rpc_free)

void rpc_reply(Rpc *rpc, json_t *id, json_t *result);
void rpc_refuse(Rpc *rpc, json_t *id, int code, const char *format, ...) G_GNUC_PRINTF(4, 5);
/* For an error object with `data`. */
void rpc_reply_error(Rpc *rpc, json_t *id, json_t *error);
void rpc_notify(Rpc *rpc, const char *method, json_t *params);

/* Returns the request's id, or 0, without calling the handler, if the peer can no longer reply. */
json_int_t rpc_request(Rpc *rpc, const char *method, json_t *params, rpc_reply_handler *handler,
                       void *context);
/* The reply to this request will be ignored. */
void rpc_forget(Rpc *rpc, json_int_t id);
/* Runs the loop until the reply comes, so it is not for use inside a handler. */
json_t *rpc_call(Rpc *rpc, const char *method, json_t *params, GError **error);

/* Runs `loop` once for rpc_call(), or returns false to make the call fail with EINTR. */
typedef bool rpc_waiter(void *context, sd_event *loop, json_int_t request);
/* For an owner whose waits can be interrupted. */
void rpc_set_waiter(Rpc *rpc, rpc_waiter *wait, void *context);

/* Requests of ours that have no reply yet. */
size_t rpc_unanswered(const Rpc *rpc);
/* These two are channel_set_budget() and channel_shut(). */
void rpc_set_budget(Rpc *rpc, struct budget *budget);
void rpc_shut(Rpc *rpc);
/* And these are channel_give_fd(), channel_accept_fds() and channel_take_fd(). */
void rpc_give_fd(Rpc *rpc, int fd);
void rpc_accept_fds(Rpc *rpc);
int rpc_take_fd(Rpc *rpc);
/* Bytes that the peer has not taken yet. */
size_t rpc_backlog(const Rpc *rpc);
/* Blocks until they are sent, or the peer stalls. For use before exit. */
void rpc_flush(Rpc *rpc);

/* Tells a new connection why it will not be served. Its buffer is empty, so this does not block. */
void rpc_turn_away(int fd, const char *why);
