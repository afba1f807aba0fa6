/* The provider for any API that takes JSON over HTTP and streams events back. A dialect says how
 * one such API spells things. */
#pragma once

#include "agentd/model/events.h"
#include "agentd/model/provider.h"

struct dialect {
	const char *usual_base_url;
	const char *url_variable;
	const char *path;
	const char *const *key_variables; /* the first that is set counts */
	bool key_optional;                /* away from the usual address */

	void (*add_headers)(GStrvBuilder *headers, const Settings *settings);
	/* The request's body, without the conversation. `messages`, if present, go first. */
	json_t *(*begin_body)(const Settings *settings, const struct request *request);
	/* Appends what one message of ours becomes to the array `out`. */
	void (*translate)(json_t *out, const json_t *message);

	/* Errors and the closing [DONE] do not come here. */
	bool (*take_event)(Reply *reply, json_t *event, GError **error);
	/* After the last event: sets the usage, and says whether the reply is whole. */
	bool (*conclude)(Reply *reply);
};

#define API_PROVIDER(name, dialect) \
	{ \
		name, api_prepare, api_open, api_close, api_ask, dialect \
	}

bool api_prepare(Settings *settings, GError **error);
void *api_open(const Settings *settings, struct caller *caller, GError **error);
void api_close(void *state);
bool api_ask(void *state, const struct request *request, Reply *reply, int64_t *retry_ms,
             GError **error);

/* One reply's stream. `api_take_event` is an event_handler, with this as its context. */
struct stream {
	const struct dialect *dialect;
	Reply *reply;
	const char *key; /* to keep out of errors; may be null */
};

bool api_take_event(void *stream, const char *name, const GString *data, GError **error);

/* For dialects. */
bool api_at_usual_address(const Settings *settings);
void api_add_header(GStrvBuilder *headers, const char *start, const char *value);

struct stop_name {
	const char *name;
	enum stop stop;
};

/* `names` ends with an empty row. A null or empty `name` changes nothing. */
void api_set_stop(Reply *reply, const struct stop_name *names, const char *name);
