#include "toolworker/host/proxy/syn.h"

#include <netinet/ip.h>
#include <netinet/tcp.h>
#include <string.h>

bool syn_parse(const uint8_t *packet, size_t length, struct syn *syn)
{
	struct iphdr ip;
	struct tcphdr tcp;

	if (length < sizeof ip)
		return false;
	memcpy(&ip, packet, sizeof ip);

	size_t start = ip.ihl * sizeof(uint32_t);

	if (start < sizeof ip || length < start + sizeof tcp)
		return false;
	memcpy(&tcp, packet + start, sizeof tcp);
	*syn = (struct syn){ { AF_INET, tcp.source, { ip.saddr } },
		             { AF_INET, tcp.dest, { ip.daddr } },
		             ntohl(tcp.seq) };
	return tcp.syn && !tcp.ack && tcp.dest && ntohl(ip.saddr) >> 24 == IN_LOOPBACKNET;
}

/* RFC 9293, 3.1. Sums in ones' complement do not depend on the order of bytes. */
static uint16_t checksum(const struct iphdr *ip, const struct tcphdr *tcp)
{
	uint16_t words[sizeof *tcp / 2];
	uint64_t sum = (uint64_t)ip->saddr + ip->daddr + htons(IPPROTO_TCP) + htons(sizeof *tcp);

	memcpy(words, tcp, sizeof words);
	for (size_t i = 0; i < sizeof words / sizeof *words; i++)
		sum += words[i];
	while (sum >> 16)
		sum = (sum & UINT16_MAX) + (sum >> 16);
	return ~sum;
}

void syn_refuse(int raw, const struct syn *syn)
{
	struct {
		struct iphdr ip; /* the kernel fills in the rest */
		struct tcphdr tcp;
	} reset = {
		{ .version = IPVERSION,
		  .ihl = sizeof reset.ip / 4,
		  .ttl = IPDEFTTL,
		  .protocol = IPPROTO_TCP,
		  .saddr = syn->to.sin_addr.s_addr,
		  .daddr = syn->from.sin_addr.s_addr },
		{ .source = syn->to.sin_port,
		  .dest = syn->from.sin_port,
		  .ack_seq = htonl(syn->sequence + 1),
		  .doff = sizeof reset.tcp / 4,
		  .rst = true,
		  .ack = true },
	};

	reset.tcp.check = checksum(&reset.ip, &reset.tcp);
	setsockopt(raw, IPPROTO_IP, IP_HDRINCL, &(int){ true }, sizeof(int));
	sendto(raw, &reset, sizeof reset, 0, (const struct sockaddr *)&syn->from, sizeof syn->from);
}
