#include "agentd/model/api_error.h"

#include "agentd/model/profile.h"
#include "agentd/model/reply.h"
#include "common/log.h"
#include "common/text.h"

enum {
	QUOTE_LIMIT = 600
};

/* No status or code tells these apart from other bad requests on every server, so words must. */
static const char *const *const too_long =
	WORDS("prompt is too long", "input is too long", "context_length_exceeded",
              "context length", "context limit", "context size", "context window",
              "exceed_context_size", "request_too_large", "maximum number of tokens");
static const char *const *const bad_image = WORDS("image", "multimodal");
static const char *const *const bad_thinking = WORDS(
	"thinking", "signature", "bound to a different conversation", "reasoning", "encrypted");
static const char *const *const out_of_money = WORDS("insufficient_quota", "billing_error");

static const struct {
	enum quirk quirk;
	const char *pattern;
} quirks[] = {
	{ QUIRK_NO_SUMMARIES, "reasoning[. ]summar" },
	{ QUIRK_ALTERNATION, "after role .?tool|roles must alternate" },
	{ QUIRK_ALWAYS_REASONING,
	  "reasoning_content.*(passed back|missing|required)|missing.*reasoning_content" },
};

static bool mentions(const GString *body, const char *const *phrases)
{
	for (; *phrases; phrases++)
		if (strcasestr(body->str, *phrases))
			return true;
	return false;
}

/* llama.cpp refuses with 500. So does a gateway, with a web page that may hold any word. */
static bool blames_the_request(long status, const GString *body)
{
	json_auto_t *object = parse_object(body);

	return status == 400 || status == 422 || (status == 500 && object);
}

static enum model_code classify(long status, const GString *body)
{
	bool is_ours = blames_the_request(status, body);

	if (status == 413 || (is_ours && mentions(body, too_long)))
		return MODEL_TOO_LONG;
	if (is_ours && mentions(body, bad_image))
		return MODEL_BAD_IMAGE;
	if (is_ours && mentions(body, bad_thinking))
		return MODEL_BAD_THINKING;
	if (status == 408 || status == 409 || status == 429 || status >= 500)
		return mentions(body, out_of_money) ? MODEL_REJECTED : MODEL_TRANSIENT;
	return MODEL_REJECTED;
}

unsigned api_error_quirks(const Http *http)
{
	const GString *body = http_excerpt(http);
	unsigned found = 0;

	for (size_t i = 0; i < G_N_ELEMENTS(quirks); i++)
		if (blames_the_request(http_status(http), body) &&
		    g_regex_match_simple(quirks[i].pattern, body->str,
		                         G_REGEX_CASELESS | G_REGEX_RAW, 0))
			found |= quirks[i].quirk;
	return found;
}

/* Null if there is none. */
static const json_t *error_object(const json_t *whole)
{
	const json_t *inner = json_object_get(json_object_get(whole, "response") ?: whole, "error");

	if (inner && !json_is_null(inner))
		return inner;
	return block_is(whole, "error") || block_is(whole, "response.failed") ? whole : NULL;
}

bool api_error_is_in(const json_t *event)
{
	return error_object(event);
}

/* The server's own words, wherever it put them. */
static char *quote(const GString *body, const char *key)
{
	json_auto_t *whole = parse_object(body);
	const json_t *inner = error_object(whole) ?: whole;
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
	if (status == 400 &&
	    g_regex_match_simple("workspace[-_ ]id", words, G_REGEX_CASELESS | G_REGEX_RAW, 0))
		g_string_append(text,
		                "; to send one, set model.headers=anthropic-workspace-id: ID");
	if (status == 401)
		log_event(EVENT_KEY_REJECTED, "%s", text->str);
	return model_failure(error, code, "%s", text->str);
}

bool api_error_in_stream(const GString *data, const char *key, GError **error)
{
	json_auto_t *whole = parse_object(data);
	const json_t *inner = error_object(whole) ?: whole;
	long status = json_get_integer(inner, "status_code") ?: json_get_integer(inner, "code");
	g_autofree char *words = quote(data, key);

	bool is_invalid =
		text_equal(json_get_text(inner, "type"), "invalid_request_error") ||
		g_regex_match_simple("^invalid_|_policy", json_get_text(inner, "code") ?: "", 0, 0);

	if (status < 400 || status > 599)
		status = is_invalid || mentions(data, too_long) ? 400 : 503;
	return model_failure(error, classify(status, data), "the model broke off its reply: %s",
	                     words);
}
