#include "toolworker/host/proxy/dns.h"

#include <arpa/nameser.h>

#include "common/text.h"

static const uint32_t FIRST_ADDRESS = 0xc6120001; /* 198.18.0.1 */

enum {
	TTL_SECONDS = 60
};

struct Names {
	GHashTable *addresses; /* name -> address */
	char *names[MOST_NAMES];
	size_t next;
};

Names *names_new(void)
{
	Names *names = g_new0(Names, 1);

	names->addresses = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	return names;
}

void names_free(Names *names)
{
	g_hash_table_unref(names->addresses);
	g_free(names);
}

const char *names_find(const Names *names, struct in_addr address)
{
	uint32_t index = ntohl(address.s_addr) - FIRST_ADDRESS;

	return index < MOST_NAMES ? names->names[index] : NULL;
}

static uint32_t address_of(Names *names, const char *name)
{
	uint32_t address = GPOINTER_TO_UINT(g_hash_table_lookup(names->addresses, name));

	if (address)
		return address;

	size_t index = names->next++ % MOST_NAMES;

	if (names->names[index])
		g_hash_table_remove(names->addresses, names->names[index]);
	names->names[index] = g_strdup(name);
	address = FIRST_ADDRESS + index;
	g_hash_table_insert(names->addresses, names->names[index], GUINT_TO_POINTER(address));
	return address;
}

/* Returns the offset past the question, or 0. A question has no use for compression. */
static size_t read_question(const uint8_t *query, size_t length, GString *name)
{
	size_t at = NS_HFIXEDSZ;

	for (; at < length && query[at]; at += query[at] + 1) {
		if (query[at] > NS_MAXLABEL || at + query[at] >= length)
			return 0;
		for (size_t i = at + 1; i <= at + query[at]; i++) /* these would read as syntax */
			g_string_append_c(name, strchr(".:[", query[i]) ? '?' : (char)query[i]);
		g_string_append_c(name, '.');
	}
	at += 1 + NS_QFIXEDSZ;
	return at <= length && name->len < NS_MAXCDNAME ? at : 0;
}

static bool can_exist(const char *name, struct endpoint *host)
{
	struct sockaddr_storage address;

	return endpoint_parse(name, host) && !endpoint_address(host, &address) &&
	       !g_str_has_suffix(host->host, ".invalid") && !g_str_has_suffix(host->host, ".arpa");
}

static void append_address(GByteArray *reply, uint32_t address)
{
	/* The question's name, type, class, time to live, and the length of what follows. */
	const uint8_t record[] = {
		NS_CMPRSFLGS,  NS_HFIXEDSZ, 0, ns_t_a, 0, ns_c_in, 0, 0, 0, TTL_SECONDS, 0,
		sizeof address
	};

	g_byte_array_append(reply, record, sizeof record);
	g_byte_array_append(reply, (uint8_t *)&(uint32_t){ htonl(address) }, sizeof address);
}

GByteArray *dns_answer(Names *names, const uint8_t *query, size_t length)
{
	g_autoptr(GString) name = g_string_new(NULL);
	struct endpoint host;
	HEADER asked;

	if (length < sizeof asked || ((HEADER *)memcpy(&asked, query, sizeof asked))->qr)
		return NULL;

	size_t end = ntohs(asked.qdcount) == 1 ? read_question(query, length, name) : 0;
	int code = asked.opcode != ns_o_query     ? ns_r_notimpl
	           : !end                         ? ns_r_formerr
	           : !can_exist(name->str, &host) ? ns_r_nxdomain
	                                          : ns_r_noerror;
	bool has_answer = code == ns_r_noerror &&
	                  memcmp(query + end - NS_QFIXEDSZ, (uint8_t[]){ 0, ns_t_a, 0, ns_c_in },
	                         NS_QFIXEDSZ) == 0;
	HEADER header = { .id = asked.id,
		          .qr = true,
		          .opcode = asked.opcode,
		          .rd = asked.rd,
		          .ra = true,
		          .rcode = code,
		          .qdcount = htons(end > 0),
		          .ancount = htons(has_answer) };
	GByteArray *reply =
		g_byte_array_append(g_byte_array_new(), (uint8_t *)&header, sizeof header);

	if (end)
		g_byte_array_append(reply, query + sizeof header, end - sizeof header);
	if (has_answer)
		append_address(reply, endpoint_is_private(&host) ? INADDR_LOOPBACK
		                                                 : address_of(names, host.host));
	return reply;
}
