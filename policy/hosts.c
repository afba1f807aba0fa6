#include "policy/hosts.h"

#include <arpa/inet.h>
#include <stdint.h>

#include "common/text.h"

static bool parse_host(const char *text, char *host, size_t room)
{
	g_autofree char *lower = g_ascii_strdown(text, -1);
	size_t length = strlen(lower);
	struct in6_addr address;

	if (lower[0] == '[' && lower[length - 1] == ']') {
		lower[length - 1] = '\0';
		return inet_pton(AF_INET6, lower + 1, &address) == 1 &&
		       inet_ntop(AF_INET6, &address, host, room);
	}
	if (length > 0 && lower[length - 1] == '.')
		lower[--length] = '\0';
	return length > 0 && lower[0] != '.' && !strstr(lower, "..") && lower[length - 1] != '.' &&
	       strspn(lower, G_CSET_a_2_z G_CSET_DIGITS "-_.") == length &&
	       g_strlcpy(host, lower, room) < room;
}

bool endpoint_parse(const char *text, struct endpoint *endpoint)
{
	const char *colon = strchr(strchr(text, ']') ?: text, ':');
	g_autofree char *host = colon ? g_strndup(text, colon - text) : g_strdup(text);
	uint64_t port = 0;

	if (colon && !g_ascii_string_to_unsigned(colon + 1, 10, 1, UINT16_MAX, &port, NULL))
		return false;
	endpoint->port = (int)port;
	return parse_host(host, endpoint->host, sizeof endpoint->host);
}

char *endpoint_text(const struct endpoint *endpoint)
{
	return g_strdup_printf(strchr(endpoint->host, ':') ? "[%s]:%d" : "%s:%d", endpoint->host,
	                       endpoint->port);
}

bool endpoint_address(const struct endpoint *endpoint, struct sockaddr_storage *address)
{
	struct sockaddr_in v4 = { AF_INET, htons(endpoint->port) };
	struct sockaddr_in6 v6 = { AF_INET6, htons(endpoint->port) };

	*address = (struct sockaddr_storage){ 0 };
	if (inet_aton(endpoint->host, &v4.sin_addr))
		memcpy(address, &v4, sizeof v4);
	else if (inet_pton(AF_INET6, endpoint->host, &v6.sin6_addr) == 1)
		memcpy(address, &v6, sizeof v6);
	return address->ss_family != AF_UNSPEC;
}

bool endpoint_is_private(const struct endpoint *endpoint)
{
	struct sockaddr_storage address;

	if (endpoint_address(endpoint, &address))
		return !address_is_public((struct sockaddr *)&address);
	return endpoint_is_loopback(endpoint);
}

bool endpoint_is_loopback(const struct endpoint *endpoint)
{
	struct in_addr address;

	return inet_aton(endpoint->host, &address)
	               ? ntohl(address.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET
	               : g_strv_contains(WORDS("::1", "localhost"), endpoint->host) ||
	                         g_str_has_suffix(endpoint->host, ".localhost");
}

static bool parse_entry(const char *entry, struct endpoint *endpoint, bool *is_domain)
{
	*is_domain = g_str_has_prefix(entry, "*.");
	return endpoint_parse(entry + (*is_domain ? 2 : 0), endpoint) &&
	       !(*is_domain && (strchr(endpoint->host, ':') ||
	                        !endpoint->host[strspn(endpoint->host, G_CSET_DIGITS ".")]));
}

bool hosts_check(const char *const *allowed, GError **error)
{
	struct endpoint endpoint;
	bool is_domain;

	for (; *allowed; allowed++)
		if (!parse_entry(*allowed, &endpoint, &is_domain))
			return failure(error,
			               "'%s' is not HOST, *.DOMAIN or HOST:PORT; entries are "
			               "separated by ; and have no scheme or path",
			               *allowed);
	return true;
}

static bool entry_allows(const char *entry, const struct endpoint *wanted)
{
	struct endpoint listed;
	bool is_domain;

	if (!parse_entry(entry, &listed, &is_domain) ||
	    (listed.port ? wanted->port != listed.port : wanted->port != 80 && wanted->port != 443))
		return false;

	g_autofree char *suffix = g_strconcat(".", listed.host, NULL);

	return is_domain ? g_str_has_suffix(wanted->host, suffix)
	                 : text_equal(wanted->host, listed.host);
}

bool hosts_allow(const char *const *allowed, const struct endpoint *endpoint)
{
	for (; *allowed; allowed++)
		if (entry_allows(*allowed, endpoint))
			return true;
	return false;
}

struct range {
	uint8_t prefix[16];
	unsigned bits;
};

static const struct range special_v4[] = {
	{ { 0 }, 8 },
	{ { 10 }, 8 },
	{ { 100, 64 }, 10 },
	{ { 127 }, 8 },
	{ { 169, 254 }, 16 },
	{ { 172, 16 }, 12 },
	{ { 192, 0, 0 }, 24 },
	{ { 192, 0, 2 }, 24 },
	{ { 192, 168 }, 16 },
	{ { 198, 18 }, 15 },
	{ { 198, 51, 100 }, 24 },
	{ { 203, 0, 113 }, 24 },
	{ { 224 }, 3 }, /* multicast, reserved and broadcast */
};

static const struct range v4_mapped = { { [10] = 0xff, 0xff }, 96 },
			  nat64 = { { 0, 0x64, 0xff, 0x9b }, 96 },
			  six_to_four = { { 0x20, 0x02 }, 16 }, global_v6 = { { 0x20 }, 3 },
			  protocols_v6 = { { 0x20, 0x01 }, 23 },
			  examples_v6 = { { 0x20, 0x01, 0x0d, 0xb8 }, 32 };

static bool is_in(const uint8_t *address, const struct range *range)
{
	unsigned whole = range->bits / 8, rest = range->bits % 8;

	return memcmp(address, range->prefix, whole) == 0 &&
	       (rest == 0 || (address[whole] ^ range->prefix[whole]) >> (8 - rest) == 0);
}

static bool is_public_v4(const uint8_t *address)
{
	for (size_t i = 0; i < G_N_ELEMENTS(special_v4); i++)
		if (is_in(address, &special_v4[i]))
			return false;
	return true;
}

bool address_is_public(const struct sockaddr *address)
{
	if (address->sa_family == AF_INET)
		return is_public_v4(
			(const uint8_t *)&((const struct sockaddr_in *)address)->sin_addr);
	if (address->sa_family != AF_INET6)
		return false;

	const uint8_t *bytes = ((const struct sockaddr_in6 *)address)->sin6_addr.s6_addr;

	if (is_in(bytes, &v4_mapped) || is_in(bytes, &nat64))
		return is_public_v4(bytes + 12);
	if (is_in(bytes, &six_to_four))
		return is_public_v4(bytes + 2);
	return is_in(bytes, &global_v6) && !is_in(bytes, &protocols_v6) &&
	       !is_in(bytes, &examples_v6);
}
