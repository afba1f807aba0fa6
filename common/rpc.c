#include "common/rpc.h"

#include <malloc.h>

#include "common/channel.h"
#include "common/text.h"

enum {
	FLUSH_PATIENCE_MS = 5000,
	MANY_VALUES = 20000,
	LARGE_BLOCK = 2 << 20,
};

struct Rpc {
	sd_event *loop;
	Channel *channel;                  /* null once closed */
	const struct rpc_service *service; /* null once freed */
	void *owner;
	GHashTable *pending; /* id -> struct pending */
	json_int_t last_id;
	bool input_ended;
	rpc_waiter *wait;
	void *wait_context;
};

struct pending {
	json_int_t id;
	rpc_reply_handler *handler;
	void *context;
};

/* Left to itself, malloc learns from one large message to keep as much for good. */
__attribute__((constructor)) static void give_large_blocks_back(void)
{
	mallopt(M_MMAP_THRESHOLD, LARGE_BLOCK);
	mallopt(M_TRIM_THRESHOLD, 2 * LARGE_BLOCK);
}

static void send_message(Rpc *rpc, json_t *message)
{
	g_assert(message);
	if (rpc->channel)
		channel_send(rpc->channel, message);
	json_decref(message);
}

void rpc_reply(Rpc *rpc, json_t *id, json_t *result)
{
	send_message(rpc,
	             json_pack("{s:s, s:O, s:o}", "jsonrpc", "2.0", "id", id, "result", result));
}

void rpc_reply_error(Rpc *rpc, json_t *id, json_t *error)
{
	send_message(rpc,
	             json_pack("{s:s, s:O?, s:o}", "jsonrpc", "2.0", "id", id, "error", error));
}

void rpc_refuse(Rpc *rpc, json_t *id, int code, const char *format, ...)
{
	g_autofree char *text = FORMAT_ARGUMENTS(format);

	rpc_reply_error(rpc, id,
	                json_pack("{s:i, s:o}", "code", code, "message", json_from_text(text)));
}

void rpc_notify(Rpc *rpc, const char *method, json_t *params)
{
	send_message(rpc, json_pack("{s:s, s:s, s:o*}", "jsonrpc", "2.0", "method", method,
	                            "params", params));
}

json_int_t rpc_request(Rpc *rpc, const char *method, json_t *params, rpc_reply_handler *handler,
                       void *context)
{
	if (rpc->input_ended) {
		json_decref(params);
		return 0;
	}
	struct pending *pending = g_new(struct pending, 1);

	*pending = (struct pending){ ++rpc->last_id, handler, context };
	g_hash_table_insert(rpc->pending, &pending->id, pending);
	send_message(rpc, json_pack("{s:s, s:I, s:s, s:o*}", "jsonrpc", "2.0", "id", rpc->last_id,
	                            "method", method, "params", params));
	return rpc->last_id;
}

void rpc_forget(Rpc *rpc, json_int_t id)
{
	g_hash_table_remove(rpc->pending, &id);
}

struct outcome {
	json_t *result;
	GError *error;
};

static void keep_outcome(void *context, json_t *result, const GError *error)
{
	*(struct outcome *)context =
		(struct outcome){ json_incref(result), error ? g_error_copy(error) : NULL };
}

void rpc_set_waiter(Rpc *rpc, rpc_waiter *wait, void *context)
{
	rpc->wait = wait;
	rpc->wait_context = context;
}

json_t *rpc_call(Rpc *rpc, const char *method, json_t *params, GError **error)
{
	struct outcome outcome = { 0 };
	json_int_t id = rpc_request(rpc, method, params, keep_outcome, &outcome);

	while (id && !outcome.result && !outcome.error)
		if (rpc->wait ? !rpc->wait(rpc->wait_context, rpc->loop, id)
		              : sd_event_run(rpc->loop, UINT64_MAX) < 0)
			break;
	rpc_forget(rpc, id);
	if (!id)
		g_set_error_literal(error, RPC_ERROR, RPC_DISCONNECTED, CHANNEL_CLOSED);
	else if (outcome.error)
		g_propagate_error(error, outcome.error);
	else if (!outcome.result)
		set_failure(error, EINTR, "interrupted");
	return outcome.result;
}

static void settle(Rpc *rpc, json_int_t id, json_t *result, int code, const char *message)
{
	g_autofree struct pending *pending = NULL;

	if (!g_hash_table_steal_extended(rpc->pending, &id, NULL, (void **)&pending))
		return;

	g_autoptr(GError) error = result ? NULL : g_error_new_literal(RPC_ERROR, code, message);

	pending->handler(pending->context, result, error);
}

static void release(void *rpc)
{
	g_hash_table_unref(((Rpc *)rpc)->pending);
}

static void fail_all_pending(Rpc *rpc, int code, const char *why)
{
	json_int_t *id;
	GHashTableIter iter;

	g_rc_box_acquire(rpc); /* a handler may free it */
	/* Afresh each time, since a handler may forget other requests. */
	while (g_hash_table_iter_init(&iter, rpc->pending),
	       g_hash_table_iter_next(&iter, (void **)&id, NULL))
		settle(rpc, *id, NULL, code, why);
	g_rc_box_release_full(rpc, release);
}

static void take_reply(Rpc *rpc, json_t *message)
{
	json_t *error = json_object_get(message, "error");
	const char *why = json_get_text(error, "message") ?: "no reason given";

	/* An error without an id is about the connection, as when a server turns it away. */
	if (error && json_is_null(json_object_get(message, "id")))
		fail_all_pending(rpc, json_get_integer(error, "code"), why);
	else
		settle(rpc, json_get_integer(message, "id"), json_object_get(message, "result"),
		       json_get_integer(error, "code"), why);
}

static json_t *valid_id(json_t *message)
{
	json_t *id = json_object_get(message, "id");

	return json_is_string(id) || json_is_integer(id) ? id : NULL;
}

static void take_call(Rpc *rpc, json_t *message, const char *name)
{
	json_t *id = valid_id(message), *given = json_object_get(message, "params");
	json_auto_t *params = given && !json_is_null(given) ? json_incref(given) : json_object();
	const struct rpc_method *method = rpc->service->methods ?: &(struct rpc_method){ 0 };

	while (method->name && !text_equal(method->name, name))
		method++;
	const struct rpc_service *service = rpc->service;
	bool is_request = json_object_get(message, "id") != NULL;
	bool is_valid = json_is_object(params) &&
	                (is_request ? id && method->request : method->notification != NULL);

	if (is_valid) {
		if (service->permits &&
		    !service->permits(rpc->owner, method->permission, id, params))
			return;
		if (is_request)
			method->request(rpc->owner, id, params);
		else
			method->notification(rpc->owner, params);
	} else if (service->malformed) {
		service->malformed(rpc->owner);
	} else if (is_request && !id) {
		rpc_refuse(rpc, NULL, RPC_INVALID_REQUEST, "an id must be a string or an integer");
	} else if (is_request && !method->request) {
		rpc_refuse(rpc, id, RPC_METHOD_NOT_FOUND, "Method not found: %.200s", name);
	} else if (is_request) {
		rpc_refuse(rpc, id, RPC_INVALID_PARAMS, "params must be an object");
	}
}

static void on_unreadable(void *data, const struct envelope *envelope, const char *why)
{
	Rpc *rpc = data;
	json_auto_t *outline = envelope_parse(envelope);
	g_autofree char *text = g_strconcat("cannot read the message: ", why, NULL);

	if (rpc->service->malformed)
		rpc->service->malformed(rpc->owner);
	else if (!json_is_object(outline))
		rpc_refuse(rpc, NULL, RPC_PARSE_ERROR, "%s", text);
	else if (!json_object_get(outline, "method"))
		settle(rpc, json_get_integer(outline, "id"), NULL, RPC_PARSE_ERROR, text);
	else if (json_object_get(outline, "id"))
		rpc_refuse(rpc, valid_id(outline), RPC_INVALID_PARAMS, "%s", text);
}

static void take_line(Rpc *rpc, const char *line, size_t length)
{
	json_error_t problem;
	json_auto_t *message = json_loadb(line, length, JSON_ALLOW_NUL, &problem);
	const char *method = json_get_text(message, "method");
	json_int_t id = json_get_integer(message, "id");

	if (!message) {
		struct envelope envelope = { 0 };

		envelope_feed(&envelope, line, length);
		on_unreadable(rpc, &envelope, problem.text);
	} else if (method) {
		take_call(rpc, message, method);
	} else if (rpc->service->malformed &&
	           !(json_object_get(message, "result") && id > 0 && id <= rpc->last_id)) {
		rpc->service->malformed(rpc->owner);
	} else if (json_object_get(message, "result") || json_object_get(message, "error")) {
		take_reply(rpc, message);
	} else {
		rpc_refuse(rpc, valid_id(message), RPC_INVALID_REQUEST,
		           "a message must be one object, with a method, a result or an error");
	}
}

static void on_line(void *rpc, const char *line, size_t length)
{
	struct envelope envelope = { 0 };

	if (length > RPC_VALUE_LIMIT) /* each takes a byte at least */
		envelope_feed(&envelope, line, length);
	if (envelope.values > RPC_VALUE_LIMIT) {
		g_autofree char *why = g_strdup_printf("it holds over %d values", RPC_VALUE_LIMIT);

		return on_unreadable(rpc, &envelope, why);
	}
	if (strspn(line, " \t\r") < length)
		take_line(rpc, line, length);
	if (envelope.values > MANY_VALUES) /* malloc would keep their small blocks for good */
		malloc_trim(0);
}

static void end_input(Rpc *rpc, const char *why, bool closed)
{
	g_rc_box_acquire(rpc); /* a handler may free it */
	rpc->input_ended = true;
	if (closed)
		g_clear_pointer(&rpc->channel, channel_free);
	fail_all_pending(rpc, RPC_DISCONNECTED, why);
	if (rpc->service && !closed)
		rpc->service->input_ended(rpc->owner);
	else if (rpc->service && rpc->service->closed)
		rpc->service->closed(rpc->owner, why);
	g_rc_box_release_full(rpc, release);
}

static void on_input_ended(void *data)
{
	Rpc *rpc = data;

	end_input(rpc, CHANNEL_CLOSED, !rpc->service->input_ended);
}

static void on_broken(void *rpc, const char *why)
{
	end_input(rpc, why, true);
}

Rpc *rpc_new(sd_event *loop, int in, int out, const struct rpc_service *service, void *owner,
             GError **error)
{
	static const struct rpc_service serves_nothing = { 0 };
	static const struct channel_listener listener = { on_line, on_unreadable, on_input_ended,
		                                          on_broken };
	g_autoptr(Rpc) rpc = g_rc_box_new(Rpc);

	*rpc = (Rpc){
		.loop = loop,
		.service = service ?: &serves_nothing,
		.owner = owner,
		.pending = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, g_free),
	};
	rpc->channel = channel_new(loop, in, out, &listener, rpc, error);
	return rpc->channel ? g_steal_pointer(&rpc) : NULL;
}

void rpc_free(Rpc *rpc)
{
	rpc->service = NULL;
	g_clear_pointer(&rpc->channel, channel_free);
	g_hash_table_remove_all(rpc->pending);
	g_rc_box_release_full(rpc, release);
}

size_t rpc_unanswered(const Rpc *rpc)
{
	return g_hash_table_size(rpc->pending);
}

void rpc_set_budget(Rpc *rpc, struct budget *budget)
{
	channel_set_budget(rpc->channel, budget);
}

void rpc_shut(Rpc *rpc)
{
	if (rpc->channel)
		channel_shut(rpc->channel);
}

void rpc_give_fd(Rpc *rpc, int fd)
{
	if (rpc->channel)
		channel_give_fd(rpc->channel, fd);
	else
		close(fd);
}

void rpc_accept_fds(Rpc *rpc)
{
	if (rpc->channel)
		channel_accept_fds(rpc->channel);
}

int rpc_take_fd(Rpc *rpc)
{
	return rpc->channel ? channel_take_fd(rpc->channel) : -1;
}

size_t rpc_backlog(const Rpc *rpc)
{
	return rpc->channel ? channel_backlog(rpc->channel) : 0;
}

void rpc_flush(Rpc *rpc)
{
	if (rpc->channel)
		channel_flush(rpc->channel, FLUSH_PATIENCE_MS);
}

void rpc_turn_away(int fd, const char *why)
{
	json_write_line(fd, json_pack("{s:s, s:n, s:{s:i, s:o}}", "jsonrpc", "2.0", "id", "error",
	                              "code", RPC_REFUSED, "message", json_from_text(why)));
}
