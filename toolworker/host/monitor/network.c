#include "toolworker/host/monitor/network.h"

#include "common/meta.h"
#include "common/text.h"
#include "toolworker/host/monitor/calls.h"
#include "toolworker/host/monitor/consent.h"
#include "toolworker/host/monitor/grants.h"
#include "toolworker/host/monitor/ports.h"
#include "toolworker/shared/outcome.h"

/* Parsed again, since the name is the jail's and will be shown to a person. */
static bool endpoint_of(const char *host, json_int_t port, struct endpoint *endpoint)
{
	g_autofree char *text = g_strdup_printf(host && strchr(host, ':') ? "[%s]:%lld" : "%s:%lld",
	                                        host ?: "", port);

	return endpoint_parse(text, endpoint);
}

static struct endpoint target_of(json_t *params)
{
	struct endpoint target;

	return endpoint_of(json_get_text(params, "host"), json_get_integer(params, "port"), &target)
	               ? target
	               : (struct endpoint){ 0 };
}

static void note(struct session *session, const char *text)
{
	g_autofree char *shown = text_printable(text);
	g_autofree char *line = g_strdup_printf("[jail: %.700s.]", shown);

	calls_note(session, line);
}

/* Records the connection, and then answers the proxy with `reply`, which it takes over. */
static void conclude(struct session *session, json_t *id, json_t *params, const char *address,
                     const char *refusal, json_t *reply)
{
	Rpc *proxy = session->links[PROXY].rpc;
	struct endpoint target = target_of(params);
	g_autofree char *subject = endpoint_text(&target);
	json_t *record = session_record(session, "network");
	json_auto_t *owned = reply;
	g_autoptr(GError) error = NULL;

	json_object_update_new(record,
	                       json_pack("{s:s, s:s*, s:s*, s:s}", "subject", subject, "address",
	                                 address, "upstream", json_get_text(params, "upstream"),
	                                 "outcome", refusal ? OUTCOME_DENIED : OUTCOME_OK));
	/* Programs say only that the connection was refused. `agentctl exec` lists hosts itself. */
	if (refusal && (address || !session->program))
		note(session, refusal);
	if (!session_log(session, record, &error))
		rpc_refuse(proxy, id, RPC_INTERNAL_ERROR, "%s", error->message);
	else if (refusal)
		rpc_refuse(proxy, id, RPC_REFUSED, "%s", refusal);
	else
		rpc_reply(proxy, id, json_incref(owned));
}

static void finish_permit(struct session *session, json_t *id, json_t *params, const char *refusal)
{
	struct endpoint target = target_of(params);
	g_autofree char *name = endpoint_text(&target);
	g_autofree char *text =
		refusal ? g_strdup_printf(
				  "%s is not in network.allow, and %s. The user can add it%s", name,
				  refusal,
				  endpoint_is_loopback(&target)  ? ", or use network.host_ports"
				  : consent_check(session, NULL) ? ", or type /allow in the chat"
								 : "")
			: NULL;

	if (refusal)
		conclude(session, id, params, NULL, text, NULL);
	else
		rpc_reply(session->links[PROXY].rpc, id, json_object());
}

void network_permit(void *link, json_t *id, json_t *params)
{
	struct session *session = session_of(link);
	struct endpoint target = target_of(params);
	g_autoptr(GError) error = NULL;

	if (!target.port)
		return conclude(session, id, params, NULL, "that is not the name of a host", NULL);
	if (consent_covers(session, &target))
		return finish_permit(session, id, params, NULL);
	if (endpoint_is_private(&target))
		return finish_permit(session, id, params,
		                     "nobody is asked about a private address");

	json_auto_t *stored = consent_check(session, &error) ? grants_load(session, &error) : NULL;
	g_autofree char *entry = endpoint_text(&target);

	if (!stored)
		return finish_permit(session, id, params, error->message);
	if (target.port == 80 || target.port == 443) /* one often redirects to the other */
		*strrchr(entry, ':') = '\0';

	g_autofree char *question = g_strdup_printf(
		"Let commands connect to %s? They could send it anything that they can read.",
		entry);

	consent_seek(session, id, params, &(struct wish){ entry, question }, finish_permit);
}

void network_take_connection(void *link, json_t *id, json_t *params)
{
	struct session *session = session_of(link);
	struct endpoint target = target_of(params), at = { 0 };
	json_t *addresses = json_object_get(params, "addresses");
	struct sockaddr_storage address;

	if (!addresses)
		return conclude(session, id, params, NULL, NULL, json_object());
	for (size_t i = 0; i < json_array_size(addresses); i++)
		if (endpoint_of(json_as_text(json_array_get(addresses, i)), target.port, &at) &&
		    endpoint_address(&at, &address) &&
		    (!endpoint_is_private(&at) || consent_covers(session, &at)))
			return conclude(session, id, params, at.host, NULL,
			                json_pack("{s:I}", "index", (json_int_t)i));
	if (json_is_true(json_object_get(params, "retry"))) /* the allowed ones did not answer */
		return rpc_refuse(session->links[PROXY].rpc, id, RPC_REFUSED, "no other address");
	if (!endpoint_of(json_as_text(json_array_get(addresses, 0)), target.port, &at))
		at = (struct endpoint){ "?", target.port };

	g_autofree char *entry = endpoint_text(&at);
	g_autofree char *refusal = g_strdup_printf(
		"%s resolves to a private address, and %s is not in network.allow. The user can add it",
		target.host, entry);

	conclude(session, id, params, at.host, refusal, NULL);
}

void network_take_request(void *link, json_t *id, json_t *params)
{
	struct session *session = session_of(link);
	struct endpoint target = target_of(params);
	json_int_t status = json_get_integer(params, "status");
	const char *method = json_get_text(params, "method") ?: "",
		   *path = json_get_text(params, "path") ?: "";
	g_autofree char *host = endpoint_text(&target);
	g_autofree char *subject =
		g_strdup_printf(status ? "%s %s%s %lld" : "%s %s%s", method, host, path, status);
	json_t *record = session_record(session, status ? "response" : "request");
	g_autoptr(GError) error = NULL;

	json_object_update_new(record,
	                       json_pack("{s:s, s:s, s:s, s:s, s:s*, s:o*}", "subject", subject,
	                                 "host", host, "method", method, "path", path, "credential",
	                                 json_get_text(params, "credential"), "status",
	                                 status ? json_integer(status) : NULL));
	record_set_label(record, "outcome", json_get_text(params, "outcome"));
	if (session_log(session, record, &error))
		rpc_reply(session->links[PROXY].rpc, id, json_object());
	else
		rpc_refuse(session->links[PROXY].rpc, id, RPC_INTERNAL_ERROR, "%s", error->message);
}

void network_take_note(void *link, json_t *id, json_t *params)
{
	note(session_of(link), json_get_text(params, "text") ?: "");
	rpc_reply(((struct link *)link)->rpc, id, json_object());
}

static bool allow(struct session *session, const char *entry, bool always, GError **error)
{
	struct endpoint endpoint;

	if (!hosts_check(WORDS(entry), error))
		return false;
	if (endpoint_parse(entry, &endpoint) && endpoint_is_loopback(&endpoint))
		return failure(error,
		               "the jail has a loopback of its own; for a port on the host's, "
		               "start with --host-port, or set network.host_ports");
	return consent_grant(session, entry, always ? SCOPE_ALWAYS : SCOPE_CONVERSATION, error);
}

static json_t *list_hosts(const struct session *session, GError **error)
{
	json_t *stored = grants_load(session, error), *listed = NULL;

	if (!stored)
		return NULL;
	for (const char *const *entry = session->settings->config->network.allow; *entry; entry++)
		entries_add(&listed, *entry);
	return json_pack("{s:o, s:o, s:o, s:o}", "listed", listed ?: json_array(), SCOPE_ALWAYS,
	                 stored, SCOPE_CONVERSATION,
	                 json_incref(session->network.granted) ?: json_array(), "published",
	                 ports_list(session));
}

static bool change(struct session *session, json_t *params, GError **error)
{
	for (const char *const *key = WORDS("allow", "forget", "publish"); *key; key++)
		if (json_object_get(params, *key) && !json_get_text(params, *key))
			return failure(error, "%s must be text", *key);

	const char *added = json_get_text(params, "allow"),
		   *taken = json_get_text(params, "forget");
	const char *port = json_get_text(params, "publish");
	g_autofree char *entry = g_ascii_strdown(added ?: taken ?: "", -1);

	if (!!added + !!taken + !!port > 1)
		return failure(error, "give one of allow, forget and publish");
	if ((added || port) && !consent_check(session, error))
		return false;
	return added ? allow(session, entry, json_is_true(json_object_get(params, "always")), error)
	       : taken ? consent_forget(session, entry, error)
	               : true;
}

void request_network(void *owner, json_t *id, json_t *params)
{
	struct session *session = owner;
	g_autoptr(GError) error = NULL;
	bool publishes = json_object_get(params, "publish");
	json_t *result =
		change(session, params, &error) && !publishes ? list_hosts(session, &error) : NULL;

	if (error)
		rpc_refuse(session->client.rpc, id, RPC_REFUSED, "%s", error->message);
	else if (publishes)
		ports_publish(session, &(struct request){ id, params });
	else
		rpc_reply(session->client.rpc, id, result);
}

/* `credentials` gets a sentence for each of those. */
static char *list_reachable(const Settings *settings, GString *credentials)
{
	g_autoptr(GStrvBuilder) builder = g_strv_builder_new();

	g_strv_builder_addv(builder, (const char **)settings->config->network.allow);
	for (size_t i = 0; i < settings->config->credential->len; i++) {
		const struct credential_section *section = settings->config->credential->pdata[i];
		g_autofree char *hosts = g_strjoinv(", ", (char **)section->hosts);

		g_strv_builder_add(builder, hosts);
		if (settings->plan &&
		    g_environ_getenv(settings->plan->environment, section->variable))
			g_string_append_printf(
				credentials,
				". $%s is a placeholder that works as the real secret in HTTPS headers to %s, and git uses it there",
				section->variable, hosts);
	}

	g_auto(GStrv) all = g_strv_builder_end(builder);

	return g_strjoinv(", ", all);
}

char *network_describe(const struct session *session)
{
	const Config *config = session->settings->config;
	g_autoptr(GString) credentials = g_string_new(NULL);
	g_autofree char *hosts = list_reachable(session->settings, credentials);
	g_autofree char *ports = g_strjoinv(", ", (char **)config->network.host_ports);
	bool asks = consent_check(session, NULL);
	GString *text =
		g_string_new(*hosts || asks ? "The network reaches only " : "There is no network");

	g_string_append_printf(text, "%s%s%s", hosts, *hosts && asks ? ", and " : "",
	                       asks ? "hosts that the user allows when a command first tries them"
	                            : "");
	if (*ports)
		g_string_append_printf(text, ". These ports of localhost lead to the host's: %s",
		                       ports);
	g_string_append(text, credentials->str);
	if (session->settings->plan->network.ssh_agent)
		g_string_append(text, ". ssh and git can use the keys in the user's ssh-agent");
	return g_string_free(text, false);
}
