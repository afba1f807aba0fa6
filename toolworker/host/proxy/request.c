#include "toolworker/host/proxy/request.h"

#include "common/text.h"

#define SCHEME "http://"

static bool is_for_the_proxy(const char *header)
{
	for (const char *const *name = WORDS("host:", "connection:", "keep-alive:", "proxy-");
	     *name; name++)
		if (g_ascii_strncasecmp(header, *name, strlen(*name)) == 0)
			return true;
	return false;
}

/* The server is asked to close afterwards, since the next request might be for another host. */
static bool rewrite(char **words, char **headers, struct endpoint *target, GString *forward)
{
	if (g_ascii_strncasecmp(words[1], SCHEME, strlen(SCHEME)) != 0)
		return false;

	const char *start = words[1] + strlen(SCHEME), *path = start + strcspn(start, "/?");
	g_autofree char *authority = g_strndup(start, path - start);

	if (!endpoint_parse(authority, target))
		return false;
	target->port = target->port ?: 80;
	g_string_append_printf(forward, "%s %s%s %s\r\nHost: %s\r\n", words[0],
	                       *path == '/' ? "" : "/", path, words[2], authority);
	for (; *headers && **headers; headers++)
		if (!is_for_the_proxy(*headers))
			g_string_append_printf(forward, "%s\r\n", *headers);
	g_string_append(forward, "Connection: close\r\n\r\n");
	return true;
}

bool request_parse(const char *head, size_t length, struct endpoint *target, GString *forward,
                   GError **error)
{
	g_autofree char *text = g_strndup(head, length);
	g_auto(GStrv) lines = g_strsplit(text, "\r\n", -1);
	g_auto(GStrv) words = g_strsplit(lines[0] ?: "", " ", -1);

	if (strlen(text) != length)
		return failure(error, "the request holds a NUL");
	for (char **line = lines; *line; line++)
		if (strpbrk(*line, "\r\n"))
			return failure(error, "a line of the request does not end in CRLF");
	if (g_strv_length(words) != 3 || !g_str_has_prefix(words[2], "HTTP/1."))
		return failure(error, "this is not an HTTP/1 request");
	if (text_equal(words[0], "CONNECT"))
		return (endpoint_parse(words[1], target) && target->port) ||
		       failure(error, "CONNECT takes HOST:PORT");
	return rewrite(words, lines + 1, target, forward) ||
	       failure(error, "a proxy takes CONNECT, or a whole " SCHEME " address");
}
