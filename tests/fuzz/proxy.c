/* Any bytes as the head of a request to the proxy. What is sent on must be one request, and the
 * host that was judged must read back as itself. Nothing is resolved or connected to. */
#include "tests/fuzz/support/fuzz.h"
#include "toolworker/host/proxy/request.h"

static void check_target(const struct endpoint *target)
{
	g_autofree char *spelled = g_strdup_printf(strchr(target->host, ':') ? "[%s]:%d" : "%s:%d",
	                                           target->host, target->port);
	struct endpoint again;

	g_assert(endpoint_parse(spelled, &again));
	assert(text_equal(again.host, target->host) && again.port == target->port);
	assert(hosts_allow(WORDS(spelled), target));
	assert(hosts_allow(WORDS("*.example.test"), target) ==
	       (g_str_has_suffix(target->host, ".example.test") &&
	        (target->port == 80 || target->port == 443)));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const uint8_t *end = memmem(data, size, "\r\n\r\n", 4);
	g_autoptr(GString) forward = g_string_new(NULL);
	struct endpoint target;

	if (!request_parse((const char *)data, end ? (size_t)(end - data) + 4 : size, &target,
	                   forward, NULL))
		return 0;
	check_target(&target);
	assert(!forward->len ||
	       strstr(forward->str, "\r\n\r\n") == forward->str + forward->len - 4);
	return 0;
}
