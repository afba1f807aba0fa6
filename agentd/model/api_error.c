#include "agentd/model/api_error.h"

#include "agentd/model/reply.h"
#include "common/text.h"

enum {
	QUOTE_LIMIT = 600
};

/* No status or code tells these apart from other bad requests on every server, so words must. */
static const struct {
	enum model_code code;
	const char *const *phrases;
} telltales[] = {
	{ MODEL_TOO_LONG,
	  WORDS("prompt is too long", "input is too long", "context_length_exceeded",
	        "context length", "context limit", "context size", "context window",
	        "exceed_context_size", "request_too_large", "maximum number of tokens") },
	{ MODEL_WANTS_PLAIN, WORDS("image", "multimodal", "thinking", "signature",
	                           "bound to a different conversation", "reasoning_content") },
};

static enum model_code classify(long status, const GString *body)
{
	g_autofree char *lower = g_ascii_strdown(body->str, body->len);
	json_auto_t *object = parse_object(body);

	if (status == 413)
		return MODEL_TOO_LONG;
	/* llama.cpp refuses with 500. So does a gateway, with a web page that may hold any word. */
	if (status == 400 || status == 422 || (status == 500 && object))
		for (size_t i = 0; i < G_N_ELEMENTS(telltales); i++)
			for (const char *const *phrase = telltales[i].phrases; *phrase; phrase++)
				if (strstr(lower, *phrase))
					return telltales[i].code;
	if (status == 408 || status == 409 || status == 429 || status >= 500)
		return MODEL_TRANSIENT;
	return MODEL_REJECTED;
}

/* The server's own words, wherever it put them. */
static char *quote(const GString *body, const char *key)
{
	json_auto_t *whole = parse_object(body);
	const json_t *inner = json_object_get(whole, "error") ?: whole;
	const char *message = json_get_text(inner, "message") ?: json_as_text(inner);
	GString *words = g_string_new(message ?: body->str);

	/* Some servers quote the key back. A short one is a placeholder, and may be any word. */
	if (key && strlen(key) >= 8)
		g_string_replace(words, key, "[the key]", 0);
	g_string_truncate(words, text_cut(words->str, words->len, QUOTE_LIMIT));
	return g_strdelimit(g_strstrip(g_string_free(words, false)), "\r\n", ' ');
}

bool api_error_in_response(const Http *http, const Settings *settings, GError **error)
{
	long status = http_status(http);
	enum model_code code = classify(status, http_excerpt(http));
	g_autofree char *words = quote(http_excerpt(http), settings->key);
	g_autoptr(GString) text = g_string_new(NULL);

	if (text_equal(http_header(http, "x-should-retry"), "true") && code == MODEL_REJECTED)
		code = MODEL_TRANSIENT;
	if (text_equal(http_header(http, "x-should-retry"), "false") && code == MODEL_TRANSIENT)
		code = MODEL_REJECTED;

	if (status == 401 && settings->key)
		g_string_printf(text, "the API key from %s was rejected", settings->key_source);
	else if (status == 401)
		g_string_printf(text, "%s wants an API key; see model.key_file",
		                settings->public_url);
	else
		g_string_printf(text, "%s answered %ld", settings->public_url, status);
	if (*words)
		g_string_append_printf(text, ": %s", words);
	if (http_header(http, "request-id"))
		g_string_append_printf(text, " (request %.80s)", http_header(http, "request-id"));
	return model_failure(error, code, "%s", text->str);
}

bool api_error_in_stream(const GString *data, const char *key, GError **error)
{
	json_auto_t *whole = parse_object(data);
	const json_t *inner = json_object_get(whole, "error") ?: whole;
	long status = json_get_integer(inner, "status_code") ?: json_get_integer(inner, "code");
	g_autofree char *words = quote(data, key);

	if (status < 400 || status > 599)
		status = text_equal(json_get_text(inner, "type"), "invalid_request_error") ? 400
		                                                                           : 503;
	return model_failure(error, classify(status, data), "the model broke off its reply: %s",
	                     words);
}
