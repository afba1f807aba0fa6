/* The provider for any API that takes JSON over HTTP and streams events back. A dialect says how
 * one such API spells things. */
#pragma once

#include "agentd/model/endpoint.h"
#include "agentd/model/events.h"
#include "agentd/model/provider.h"

struct dialect {
	const char *path;
	const char *models_path;
	bool describes_one_model; /* at models_path/NAME */
	const char *list_name;    /* the member of the body that holds the conversation */

	void (*add_headers)(GStrvBuilder *headers, const Settings *settings);
	/* The request's body, without the conversation. What its list holds, if any, goes first. */
	json_t *(*begin_body)(const Settings *settings, const struct profile *profile,
	                      const struct request *request);
	/* Appends what one message of ours becomes to the array `out`. */
	void (*translate)(json_t *out, const json_t *message, unsigned quirks);

	/* Errors and the closing [DONE] do not come here. */
	bool (*take_event)(Reply *reply, json_t *event, GError **error);
	/* After the last event: sets the usage, and says whether the reply is whole. */
	bool (*conclude)(Reply *reply);
};

extern const struct dialect anthropic_dialect, chat_dialect, responses_dialect;

/* The members of a provider that follow `prepare`. */
#define API_OPERATIONS api_open, api_close, api_list_models, api_ask

/* For a provider's `prepare`, once it has found the URL. */
bool api_prepare(Settings *settings, const struct maker *maker, const struct dialect *dialect,
                 GError **error);
void *api_open(const Settings *settings, const struct profile *profile, struct caller *caller,
               GError **error);
void api_close(void *state);
json_t *api_list_models(void *state, const char *name, GError **error);
bool api_ask(void *state, const struct request *request, Reply *reply, struct advice *advice,
             GError **error);

/* One reply's stream. `api_take_event` is an event_handler, with this as its context. */
struct stream {
	const struct dialect *dialect;
	Reply *reply;
	const char *key; /* to keep out of errors; may be null */
};

bool api_take_event(void *stream, const char *name, const GString *data, GError **error);

/* For dialects. */
void api_add_header(GStrvBuilder *headers, const char *start, const char *value);
void api_add_bearer_key(GStrvBuilder *headers, const Settings *settings);
/* From an image block. */
json_t *api_data_url(const json_t *image);

struct stop_name {
	const char *name;
	enum stop stop;
};

/* `names` ends with an empty row. A null or empty `name` changes nothing. */
void api_set_stop(Reply *reply, const struct stop_name *names, const char *name);
