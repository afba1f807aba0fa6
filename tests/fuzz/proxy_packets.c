/* Any bytes as a query to the jail's name server, and as a packet on the proxy's raw socket. */
#include "tests/fuzz/support/fuzz.h"
#include "toolworker/host/proxy/dns.h"
#include "toolworker/host/proxy/syn.h"

enum {
	HEADER_SIZE = 12,
	ANSWER_SIZE = 16,
};

/* An address leads back to a name that can be judged, or stays in the jail. */
static void check_address(const Names *names, const uint8_t *bytes)
{
	struct in_addr address;
	struct endpoint host;

	memcpy(&address, bytes, sizeof address);

	const char *name = names_find(names, address);

	g_assert(name ? endpoint_parse(name, &host) && text_equal(host.host, name) && !host.port
	              : ntohl(address.s_addr) == INADDR_LOOPBACK);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autoptr(Names) names = names_new();
	g_autoptr(GByteArray) reply = dns_answer(names, data, size);
	struct syn syn;

	if (syn_parse(data, size, &syn))
		assert(syn.to.sin_port && ntohl(syn.from.sin_addr.s_addr) >> 24 == IN_LOOPBACKNET);
	if (!reply)
		return 0;
	assert(reply->len >= HEADER_SIZE && reply->len <= size + ANSWER_SIZE);
	if (reply->data[7])
		check_address(names, reply->data + reply->len - sizeof(struct in_addr));

	g_autoptr(GByteArray) echo = dns_answer(names, reply->data, reply->len);

	assert(!echo);
	return 0;
}
