#include "toolworker/jailed/worker/listeners.h"

#include <netinet/tcp.h>

#include "common/text.h"

enum {
	FIRST_INTERVAL_US = 100000,
	LONGEST_INTERVAL_US = 2 * G_USEC_PER_SEC,
};

struct Listeners {
	Rpc *monitor;
	GHashTable *known; /* ports */
	sd_event_source *timer;
	uint64_t interval;
};

/* The kernel lists the sockets that listen first. */
static void read_table(Listeners *listeners, const char *path)
{
	g_autoptr(FILE) table = fopen(path, "re");
	char line[256];

	while (table && fgets(line, sizeof line, table)) {
		/* Its number, address, port, peer's address and port, and state. */
		g_auto(GStrv) fields =
			g_regex_split_simple("[ :]+", g_strchug(line), G_REGEX_RAW, 0);

		if (g_strv_length(fields) < 6 || text_equal(fields[0], "sl"))
			continue;
		if (g_ascii_strtoull(fields[5], NULL, 16) != TCP_LISTEN)
			return;

		int port = (int)g_ascii_strtoull(fields[2], NULL, 16);

		if (g_hash_table_add(listeners->known, GINT_TO_POINTER(port)))
			rpc_notify(listeners->monitor, "listening",
			           json_pack("{s:i}", "port", port));
	}
}

static void look_later(Listeners *listeners, uint64_t interval)
{
	listeners->interval = MIN(interval, LONGEST_INTERVAL_US);
	sd_event_source_set_time(listeners->timer, g_get_monotonic_time() + listeners->interval);
	sd_event_source_set_enabled(listeners->timer, SD_EVENT_ONESHOT);
}

static int on_timer(sd_event_source *source G_GNUC_UNUSED, uint64_t now G_GNUC_UNUSED, void *data)
{
	Listeners *listeners = data;

	read_table(listeners, "/proc/net/tcp");
	read_table(listeners, "/proc/net/tcp6");
	look_later(listeners, listeners->interval * 5 / 4);
	return 0;
}

Listeners *listeners_new(sd_event *loop, Rpc *monitor, const struct network *network)
{
	Listeners *listeners = g_new(Listeners, 1);

	*listeners = (Listeners){ monitor, g_hash_table_new(NULL, NULL) };
	if (network->has_http_proxy)
		g_hash_table_add(listeners->known, GINT_TO_POINTER(PROXY_PORT));
	for (size_t i = 0; i < network->host_ports->len; i++)
		g_hash_table_add(
			listeners->known,
			GINT_TO_POINTER(
				g_array_index(network->host_ports, struct forward, i).from.port));
	if (network->enabled)
		sd_event_add_time(loop, &listeners->timer, CLOCK_MONOTONIC, UINT64_MAX,
		                  FIRST_INTERVAL_US / 2, on_timer, listeners);
	return listeners;
}

void listeners_watch(Listeners *listeners, bool has_jobs)
{
	if (listeners->timer && has_jobs)
		look_later(listeners, FIRST_INTERVAL_US);
	else if (listeners->timer)
		sd_event_source_set_enabled(listeners->timer, SD_EVENT_OFF);
}
