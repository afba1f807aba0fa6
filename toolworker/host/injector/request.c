#include "toolworker/host/injector/request.h"

#include <fnmatch.h>
#include <stdint.h>

#include "common/text.h"

#define TOKEN G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "!#$%&'*+-.^_`|~"
#define BASIC "Basic "

static bool is_among(const char *const *words, const char *word)
{
	while (*words && g_ascii_strcasecmp(*words, word) != 0)
		words++;
	return *words;
}

static void header_free(void *data)
{
	struct header *header = data;

	g_free(header->name);
	g_free(header->value);
	g_free(header);
}

GPtrArray *headers_new(void)
{
	return g_ptr_array_new_with_free_func(header_free);
}

void headers_add(GPtrArray *headers, const char *name, const char *value)
{
	const struct header header = { g_strdup(name), g_strstrip(g_strdup(value)) };

	g_ptr_array_add(headers, g_memdup2(&header, sizeof header));
}

const char *headers_find(const GPtrArray *headers, const char *name)
{
	for (size_t i = 0; i < headers->len; i++) {
		const struct header *header = headers->pdata[i];

		if (g_ascii_strcasecmp(header->name, name) == 0)
			return header->value;
	}
	return NULL;
}

bool header_is_hop_by_hop(const char *name)
{
	return is_among(WORDS("Connection", "Content-Length", "Expect", "Keep-Alive",
	                      "Proxy-Authorization", "Proxy-Connection", "TE", "Trailer",
	                      "Transfer-Encoding", "Upgrade"),
	                name);
}

Request *request_new(const struct endpoint *host, const char *target)
{
	const Request request = { *host, NULL, g_strdup(target), headers_new(), g_ptr_array_new() };

	return g_memdup2(&request, sizeof request);
}

void request_free(Request *request)
{
	g_free(request->method);
	g_free(request->target);
	g_ptr_array_unref(request->headers);
	g_ptr_array_unref(request->used);
	g_free(request);
}

static bool is_token(const char *text)
{
	return *text && !text[strspn(text, TOKEN)];
}

static bool has_controls(const char *text)
{
	while (*text && (!g_ascii_iscntrl(*text) || *text == '\t'))
		text++;
	return *text;
}

/* The head is written anew from these parts, so none may hold the end of a part. */
static bool check_form(const Request *request, GError **error)
{
	if (!is_token(request->method) ||
	    is_among(WORDS("CONNECT", "TRACE", "TRACK"), request->method))
		return failure(error, "that method is not carried to a credential's host");
	if (request->target[0] != '/' || has_controls(request->target) ||
	    strpbrk(request->target, " \t#"))
		return failure(error, "the request's target is not a plain path");
	for (size_t i = 0; i < request->headers->len; i++) {
		const struct header *header = request->headers->pdata[i];

		if (!is_token(header->name) || has_controls(header->value))
			return failure(error, "a header is malformed");
	}
	return true;
}

/* USER:PASSWORD, if the header is Basic authentication. */
static char *basic_login(const struct header *header)
{
	if (g_ascii_strncasecmp(header->value, BASIC, strlen(BASIC)) != 0 ||
	    strchr(header->value, '.')) /* which every placeholder has, and base64 lacks */
		return NULL;

	size_t length;
	g_autofree uint8_t *bytes = g_base64_decode(header->value + strlen(BASIC), &length);

	return g_strndup((char *)bytes, length);
}

static bool carries(const struct header *header, const struct credential *credential)
{
	g_autofree char *login = basic_login(header);

	return strstr(login ?: header->value, credential->placeholder);
}

/* Servers differ on what these mean, so one could lead out of the paths that are listed. */
static bool is_ambiguous(const char *path)
{
	return g_regex_match_simple(
		"//|/\\.\\.?(/|$)|[;\\\\]|[^!-~]|%(?![2-7][[:xdigit:]])|%(2[5ef]|3b|5c)|\\.%20",
		path, G_REGEX_CASELESS | G_REGEX_RAW, 0);
}

static bool check_path(const Request *request, const char *const *patterns, GError **error)
{
	g_autofree char *path = g_strndup(request->target, strcspn(request->target, "?"));

	if (*patterns && is_ambiguous(path))
		return failure(error, "it has paths, and this path could be read in two ways");
	for (const char *const *pattern = patterns; *pattern; pattern++)
		if (fnmatch(*pattern, path, FNM_PATHNAME | FNM_LEADING_DIR) == 0)
			return true;
	return !*patterns || failure(error, "%.200s is not among its paths", path);
}

/* With these, some servers act on another method, path or host than the one that was judged. */
static bool check_overrides(const Request *request, GError **error)
{
	for (size_t i = 0; i < request->headers->len; i++) {
		const struct header *header = request->headers->pdata[i];
		g_autofree char *name = g_strdelimit(g_strdup(header->name), "_", '-');

		if (is_among(WORDS("X-HTTP-Method", "X-HTTP-Method-Override", "X-Method-Override",
		                   "X-Original-URL", "X-Rewrite-URL", "X-Forwarded-Host", "X-Host",
		                   "Forwarded"),
		             name))
			return failure(error, "it is not sent together with %s", header->name);
	}
	return true;
}

static bool check_use(Request *request, const struct credential *credential, GError **error)
{
	bool is_used = false;

	if (strstr(request->target, credential->placeholder))
		return failure(error, "it is put only in headers, not in the URL");
	for (size_t i = 0; i < request->headers->len; i++) {
		const struct header *header = request->headers->pdata[i];

		if (!carries(header, credential))
			continue;
		if (!is_among(credential->headers, header->name))
			return failure(error, "%.80s is not among its headers", header->name);
		is_used = true;
	}
	if (!is_used)
		return true;
	g_ptr_array_add(request->used, (void *)credential);
	if (!hosts_allow(credential->hosts, &request->host))
		return failure(error, "%s is not among its hosts", request->host.host);
	if (*credential->methods && !g_strv_contains(credential->methods, request->method))
		return failure(error, "%.20s is not among its methods", request->method);
	return check_path(request, credential->paths, error) && check_overrides(request, error);
}

bool request_check(Request *request, const GPtrArray *credentials, GError **error)
{
	if (!check_form(request, error))
		return false;
	for (size_t i = 0; i < credentials->len; i++) {
		const struct credential *credential = credentials->pdata[i];

		if (!check_use(request, credential, error))
			return failure_within(error, "[credential %s]", credential->name);
	}
	return true;
}

void request_inject(Request *request, const struct credential *credential, const char *secret)
{
	for (size_t i = 0; i < request->headers->len; i++) {
		struct header *header = request->headers->pdata[i];

		if (!carries(header, credential))
			continue;

		g_autofree char *login = basic_login(header);
		g_autoptr(GString) value = g_string_new(login ?: header->value);

		/* Once, or a header full of placeholders would grow a thousandfold. */
		g_string_replace(value, credential->placeholder, secret, 1);
		if (login) {
			g_autofree char *digits =
				g_base64_encode((uint8_t *)value->str, value->len);

			g_string_printf(value, BASIC "%s", digits);
		}
		g_free(header->value);
		header->value = g_strdup(value->str);
	}
}
