#include "agentd/model/api.h"

#include "agentd/model/api_error.h"
#include "agentd/model/endpoint.h"
#include "agentd/model/http.h"
#include "common/text.h"

struct api {
	const Settings *settings;
	const struct dialect *dialect;
	Http *http;

	/* The body is kept from step to step, so each message is written out once or twice. */
	json_t *messages;
	GString *body;
	size_t settled_messages, settled_bytes;
};

bool api_prepare(Settings *settings, GError **error)
{
	if (!endpoint_find_url(settings, error))
		return false;
	endpoint_find_key(settings);
	return true;
}

bool api_at_usual_address(const Settings *settings)
{
	return g_str_has_prefix(settings->url, settings->provider->dialect->usual_base_url);
}

void api_add_header(GStrvBuilder *headers, const char *start, const char *value)
{
	g_autofree char *line = g_strconcat(start, value, NULL);

	if (value)
		g_strv_builder_add(headers, line);
}

void *api_open(const Settings *settings, struct caller *caller, GError **error)
{
	struct api api = { settings, settings->provider->dialect };
	g_autoptr(GStrvBuilder) builder = g_strv_builder_new();

	if (settings->key_problem) {
		failure(error, "%s", settings->key_problem);
		return NULL;
	}
	g_strv_builder_add(builder, "Content-Type: application/json");
	api.dialect->add_headers(builder, settings);

	g_auto(GStrv) headers = g_strv_builder_end(builder);

	api.http = http_new(settings, headers, caller, error);
	if (!api.http)
		return NULL;
	api.body = g_string_new(NULL);
	return g_memdup2(&api, sizeof api);
}

void api_close(void *state)
{
	struct api *api = state;

	http_free(api->http);
	json_decref(api->messages);
	g_string_free(api->body, true);
	g_free(api);
}

static void append_items(GString *body, const json_t *items)
{
	json_t *item;
	size_t i;

	json_array_foreach (items, i, item) {
		if (body->str[body->len - 1] != '[')
			g_string_append_c(body, ',');
		json_append(body, item);
	}
}

/* Writes all up to the inside of the list of messages, which is the last member. */
static void begin_body(struct api *api, const struct request *request)
{
	json_auto_t *start = api->dialect->begin_body(api->settings, request);
	json_auto_t *first_messages = json_incref(json_object_get(start, "messages"));

	json_object_del(start, "messages");
	json_append(g_string_truncate(api->body, 0), start);
	g_string_append(g_string_truncate(api->body, api->body->len - 1), ",\"messages\":[");
	append_items(api->body, first_messages);

	json_decref(api->messages);
	api->messages = json_incref(request->messages);
	api->settled_messages = 0;
	api->settled_bytes = api->body->len;
}

static void write_body(struct api *api, const struct request *request)
{
	if (request->messages != api->messages)
		begin_body(api, request);
	g_string_truncate(api->body, api->settled_bytes);
	for (size_t i = api->settled_messages; i < json_array_size(api->messages); i++) {
		json_auto_t *translated = json_array();

		api->settled_messages = i;
		api->settled_bytes = api->body->len;
		api->dialect->translate(translated, json_array_get(api->messages, i));
		append_items(api->body, translated);
	}
	g_string_append(api->body, "]}");
}

void api_set_stop(Reply *reply, const struct stop_name *names, const char *name)
{
	if (!name || !*name)
		return;
	while (names->name && !text_equal(names->name, name))
		names++;
	reply->stop = names->name ? names->stop : STOP_OTHER;
	if (!names->name && !reply->stop_detail)
		reply->stop_detail = g_strdup(name);
}

bool api_take_event(void *context, const char *name, const GString *data, GError **error)
{
	const struct stream *stream = context;
	json_auto_t *event = parse_object(data);
	const json_t *api_error = json_object_get(event, "error");

	if (text_equal(name, "error") || (api_error && !json_is_null(api_error)))
		return api_error_in_stream(data, stream->key, error);
	if (text_equal(data->str, "[DONE]"))
		stream->reply->ended = true;
	else if (event)
		return stream->dialect->take_event(stream->reply, event, error);
	else if (!text_is_blank(data->str))
		return model_failure(error, MODEL_TRANSIENT,
		                     "the model sent an event that cannot be read");
	return true;
}

static bool exchange(struct api *api, Reply *reply, GError **error)
{
	struct stream stream = { api->dialect, reply, api->settings->key };
	g_autoptr(Events) events = events_new(api_take_event, &stream);

	if (!http_post(api->http, api->body, events, error))
		return false;
	if (http_status(api->http) != 200)
		return api_error_in_response(api->http, api->settings, error);
	if (api->dialect->conclude(reply))
		return true;
	if (!g_str_has_prefix(http_header(api->http, "content-type") ?: "", "text/event-stream"))
		return failure(error,
		               "%s did not answer with a stream of events; see model.base_url",
		               api->settings->public_url);
	return model_failure(error, MODEL_TRANSIENT, "the model's reply ended early");
}

bool api_ask(void *state, const struct request *request, Reply *reply, int64_t *retry_ms,
             GError **error)
{
	struct api *api = state;

	write_body(api, request);
	if (exchange(api, reply, error))
		return true;
	*retry_ms = http_retry_ms(api->http) ?: *retry_ms;
	return false;
}
