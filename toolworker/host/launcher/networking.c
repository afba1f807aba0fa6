#include "toolworker/host/launcher/networking.h"

#include "common/scope.h"
#include "common/text.h"
#include "toolworker/host/launcher/credentials.h"

/* The first key that asks for a network, or null. */
static const char *key_in_use(const Config *config)
{
	return *config->network.allow                          ? "network.allow"
	       : text_equal(config->network.ask, "true")       ? "network.ask"
	       : *config->network.host_ports                   ? "network.host_ports"
	       : *config->network.publish                      ? "network.publish"
	       : !text_equal(config->network.ssh_agent, "off") ? "network.ssh_agent"
	       : config->credential->len                       ? "[credential]"
	       : config->network.upstream                      ? "network.upstream"
	                                                       : NULL;
}

static bool is_taken(const GArray *forwards, const struct endpoint *from)
{
	for (size_t i = 0; i < forwards->len; i++) {
		const struct endpoint *other = &g_array_index(forwards, struct forward, i).from;

		if (other->port == from->port && text_equal(other->host, from->host))
			return true;
	}
	return false;
}

static bool add_forwards(GArray *forwards, const char *key, const char *const *entries,
                         GError **error)
{
	for (struct forward forward; *entries; entries++) {
		if (!forward_parse(*entries, &forward, error))
			return failure_within(error, "%s", key);
		if (is_taken(forwards, &forward.from))
			return failure(error, "%s: port %d is there twice", key, forward.from.port);
		if (forwards->len == MOST_PORTS)
			return failure(error, "%s: the limit is %d ports", key, MOST_PORTS);
		g_array_append_val(forwards, forward);
	}
	return true;
}

/* An entry for the host's loopback takes just its own ports from the jail's. */
static void forward_if_loopback(struct network *network, const char *entry)
{
	struct forward forward = { .from.host = "127.0.0.1" };

	if (!endpoint_parse(entry, &forward.to) || !endpoint_is_loopback(&forward.to))
		return;
	if (!g_str_has_suffix(forward.to.host, "localhost"))
		forward.from = forward.to;

	const int ports[] = { forward.to.port ?: 80, forward.to.port ?: 443 };

	for (size_t i = 0; i < G_N_ELEMENTS(ports); i++) {
		forward.from.port = forward.to.port = ports[i];
		if (ports[i] != PROXY_PORT && !is_taken(network->host_ports, &forward.from))
			g_array_append_val(network->host_ports, forward);
	}
}

static char **list_allowed(const Config *config, char **credential_hosts, const GArray *host_ports)
{
	g_autoptr(GStrvBuilder) listed = g_strv_builder_new();

	g_strv_builder_addv(listed, (const char **)config->network.allow);
	g_strv_builder_addv(listed, (const char **)credential_hosts);
	for (size_t i = 0; i < host_ports->len; i++)
		for (const char *const *host = WORDS("localhost", "127.0.0.1", "[::1]"); *host;
		     host++) {
			g_autofree char *entry = g_strdup_printf(
				"%s:%d", *host,
				g_array_index(host_ports, struct forward, i).to.port);

			g_strv_builder_add(listed, entry);
		}
	return g_strv_builder_end(listed);
}

bool plan_network(Plan *plan, const Config *config, GError **error)
{
	struct network *network = &plan->network;
	g_autofree char *key = workspace_key(plan->workspace), *login = NULL;
	g_auto(GStrv) credential_hosts = credentials_hosts(config);
	struct endpoint upstream;

	*network = (struct network){
		.enabled = key_in_use(config) ||
		           (plan->namespaces && text_equal(config->network.ask, "auto")),
		.has_http_proxy = *config->network.allow != NULL,
		.host_ports = g_array_new(false, false, sizeof(struct forward)),
		.published = g_array_new(false, false, sizeof(struct forward)),
		.grants_dir = g_build_filename(config->state_dir, "hosts", key, NULL),
		.injector_settings = -1,
	};
	if (network->enabled && !plan->namespaces)
		return failure(
			error,
			"%s needs jail.isolation=namespaces: Landlock alone cannot enforce it",
			key_in_use(config));
	if (!hosts_check(config->network.allow, error))
		return failure_within(error, "network.allow");
	if (config->network.upstream &&
	    !upstream_parse(config->network.upstream, &upstream, &login, error))
		return failure_within(error, "network.upstream");
	if (!add_forwards(network->host_ports, "network.host_ports", config->network.host_ports,
	                  error) ||
	    !add_forwards(network->published, "network.publish", config->network.publish, error))
		return false;
	network->has_http_proxy &=
		!is_taken(network->host_ports, &(struct endpoint){ "127.0.0.1", PROXY_PORT });
	network->listed = list_allowed(config, credential_hosts, network->host_ports);
	for (const char *const *entry = config->network.allow; *entry; entry++)
		forward_if_loopback(network, *entry);
	for (char **entry = credential_hosts; *entry; entry++)
		forward_if_loopback(network, *entry);
	return true;
}

void network_clear(struct network *network)
{
	g_strfreev(network->listed);
	g_clear_pointer(&network->host_ports, g_array_unref);
	g_clear_pointer(&network->published, g_array_unref);
	g_free(network->grants_dir);
	g_free(network->ssh_agent);
	g_strfreev(network->credential_hosts);
	if (network->injector)
		release_fd(&network->injector_settings);
	g_free(network->injector);
}
