#include "toolworker/shared/network.h"

#include <stdint.h>

bool forward_parse(const char *text, struct forward *forward, GError **error)
{
	g_auto(GStrv) ports = g_strsplit(text, ":", 2);
	uint64_t from, to;

	if (!ports[0] || !g_ascii_string_to_unsigned(ports[0], 10, 1, UINT16_MAX, &from, NULL) ||
	    !g_ascii_string_to_unsigned(ports[1] ?: ports[0], 10, 1, UINT16_MAX, &to, NULL))
		return failure(error, "'%.40s' is not PORT or PORT:PORT, each from 1 to 65535",
		               text);
	*forward = (struct forward){ { "127.0.0.1", (int)from }, { "localhost", (int)to } };
	return true;
}

bool upstream_parse(const char *url, struct endpoint *at, char **login, GError **error)
{
	const char *scheme_end = strstr(url, "://"), *start = scheme_end ? scheme_end + 3 : url;
	const char *sign = strrchr(start, '@'), *host = sign ? sign + 1 : start;
	g_autofree char *authority = g_strndup(host, strcspn(host, "/"));

	if ((scheme_end && g_ascii_strncasecmp(url, "http://", start - url) != 0) ||
	    !endpoint_parse(authority, at) ||
	    (sign && !(*login = g_uri_unescape_segment(start, sign, NULL))))
		return failure(error, "a proxy's address is http://[USER:PASSWORD@]HOST[:PORT]");
	at->port = at->port ?: 80;
	return true;
}
