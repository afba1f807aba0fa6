#include "agentd/model/api.h"

#include "agentd/model/api_error.h"
#include "agentd/model/http.h"
#include "common/text.h"

struct api {
	const Settings *settings;
	const struct dialect *dialect;
	const struct profile *profile;
	Http *http;

	/* The body is kept from step to step, so each message is written out once or twice. */
	json_t *messages;
	unsigned revision; /* of the profile */
	GString *body;
	size_t settled_messages, settled_bytes;
};

bool api_prepare(Settings *settings, const struct maker *maker, const struct dialect *dialect,
                 GError **error)
{
	settings->dialect = dialect;
	settings->public_url = endpoint_url(settings, dialect->path, FOR_MESSAGES);
	endpoint_find_key(settings, maker);
	return endpoint_find_headers(settings, maker, error);
}

void api_add_header(GStrvBuilder *headers, const char *start, const char *value)
{
	g_autofree char *line = g_strconcat(start, value, NULL);

	if (value)
		g_strv_builder_add(headers, line);
}

void api_add_bearer_key(GStrvBuilder *headers, const Settings *settings)
{
	api_add_header(headers, "Authorization: Bearer ", settings->key);
}

json_t *api_data_url(const json_t *image)
{
	const json_t *source = json_object_get(image, "source");

	return json_pack("s+++", "data:", json_get_text(source, "media_type") ?: "", ";base64,",
	                 json_get_text(source, "data") ?: "");
}

void *api_open(const Settings *settings, const struct profile *profile, struct caller *caller,
               GError **error)
{
	struct api api = { settings, settings->dialect, profile };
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

/* Empty if the server has no such document. */
static json_t *fetch_models(struct api *api, const char *path, GError **error)
{
	if (!http_get(api->http, path, error))
		return NULL;

	long status = http_status(api->http);

	if (status == 401 || status == 429 || status > 501) {
		api_error_in_response(api->http, api->settings, error);
		return NULL;
	}

	json_auto_t *document = status == 200 ? parse_object(http_excerpt(api->http)) : NULL;
	json_t *list = json_object_get(document, "data");

	if (json_get_text(document, "id"))
		return json_pack("[O]", document);
	return json_is_array(list) ? json_incref(list) : json_array();
}

json_t *api_list_models(void *state, const char *name, GError **error)
{
	struct api *api = state;

	if (name && api->dialect->describes_one_model) {
		g_autofree char *escaped = g_uri_escape_string(name, NULL, false);
		g_autofree char *path = g_strconcat(api->dialect->models_path, "/", escaped, NULL);
		json_auto_t *one = fetch_models(api, path, error);

		if (!one || json_array_size(one) > 0)
			return g_steal_pointer(&one);
	}
	return fetch_models(api, api->dialect->models_path, error);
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
	const char *list = api->dialect->list_name;
	json_auto_t *start = api->dialect->begin_body(api->settings, api->profile, request);
	json_auto_t *first_messages = json_incref(json_object_get(start, list));

	json_object_del(start, list);
	json_append(g_string_truncate(api->body, 0), start);
	g_string_append_printf(g_string_truncate(api->body, api->body->len - 1), ",\"%s\":[", list);
	append_items(api->body, first_messages);

	json_decref(api->messages);
	api->messages = json_incref(request->messages);
	api->revision = api->profile->revision;
	api->settled_messages = 0;
	api->settled_bytes = api->body->len;
}

static void write_body(struct api *api, const struct request *request)
{
	if (request->messages != api->messages || api->revision != api->profile->revision)
		begin_body(api, request);
	g_string_truncate(api->body, api->settled_bytes);
	for (size_t i = api->settled_messages; i < json_array_size(api->messages); i++) {
		json_auto_t *translated = json_array();

		api->settled_messages = i;
		api->settled_bytes = api->body->len;
		api->dialect->translate(translated, json_array_get(api->messages, i),
		                        api->profile->quirks);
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

	if (text_equal(name, "error") || api_error_is_in(event))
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

	if (!http_post(api->http, api->dialect->path, api->body, events, error))
		return false;
	if (http_status(api->http) != 200)
		return api_error_in_response(api->http, api->settings, error);
	if (api->dialect->conclude(reply))
		return true;

	json_auto_t *document = parse_object(http_excerpt(api->http));

	if (api_error_is_in(document))
		return api_error_in_stream(http_excerpt(api->http), stream.key, error);
	if (!g_str_has_prefix(http_header(api->http, "content-type") ?: "", "text/event-stream"))
		return failure(error,
		               "%s did not answer with a stream of events; see model.base_url",
		               api->settings->public_url);
	return model_failure(error, MODEL_TRANSIENT, "the model's reply ended early");
}

bool api_ask(void *state, const struct request *request, Reply *reply, struct advice *advice,
             GError **error)
{
	struct api *api = state;

	write_body(api, request);
	if (exchange(api, reply, error))
		return true;
	advice->wait_ms = http_retry_ms(api->http) ?: advice->wait_ms;
	advice->quirks = api_error_quirks(api->http);
	return false;
}
