/* The monitor, with every peer played by the input. A line's first byte says who sends the rest:
 * the client, the worker, the keeper or the proxy (C, W, K, P); in lower case, that peer hangs up.
 * After "!" the audit log fails, or works again. No call may reach the worker before its `begin`
 * record, and the client must get only what it can show to a model. */
#include "toolworker/host/monitor/monitor.c" /* NOLINT(bugprone-suspicious-include): for its table */

#include "common/files.h"
#include "tests/fuzz/support/fuzz.h"
#include "toolworker/host/launcher/loading.h"
#include "toolworker/host/monitor/consent.h"
#include "toolworker/host/monitor/ports.h"
#include "toolworker/host/monitor/records.h"
#include "toolworker/host/monitor/servers.h"

enum role {
	AS_CLIENT,
	AS_WORKER,
	AS_KEEPER,
	AS_PROXY,
	ROLES
};

static const char letters[] = "CWKP";

static struct {
	int sockets[ROLES];
	GString *heard[ROLES];
	bool log_fails, greeting_due;
	int runs_recorded, open_records;
} world;

STAND_IN(bool, order_place, int launcher, enum order order, int *socket, GError **error)
{
	enum role role = order == ORDER_JAIL     ? AS_WORKER
	                 : order == ORDER_KEEPER ? AS_KEEPER
	                                         : AS_PROXY;
	int pair[2];

	if (order != ORDER_JAIL && role != AS_KEEPER && order != ORDER_PROXY)
		return failure(error, "there is none here");
	socket_pair(pair);
	release_fd(&world.sockets[role]);
	g_string_truncate(world.heard[role], 0);
	world.greeting_due |= role == AS_WORKER;
	world.sockets[role] = pair[0];
	*socket = pair[1];
	return true;
}

STAND_IN(bool, audit_write, AuditLog *log, const json_t *record, GError **error)
{
	const char *event = json_get_text(record, "event");

	assert(event && json_object_get(record, "uid"));
	world.open_records -= text_equal(event, "end");
	if (world.log_fails)
		return failure(error, "the log is full");
	world.open_records += text_equal(event, "begin");
	world.runs_recorded += text_equal(event, "begin") || text_equal(event, "approval");
	return true;
}

/* So that an input can name a call that waits for approval. */
STAND_IN(bool, audit_check, AuditLog *log, GError **error)
{
	return !world.log_fails || failure(error, "the log is full");
}

STAND_IN(void, record_new_label, char label[LABEL_SIZE])
{
	g_strlcpy(label, "label", LABEL_SIZE);
}

STAND_IN(void, report, const char *format, ...)
{
}

static void check_message(enum role role, const json_t *message)
{
	json_t *content = json_object_get(json_object_get(message, "result"), "content");

	assert(message);
	if (role == AS_WORKER && text_equal(json_get_text(message, "method"), "call"))
		g_assert(world.runs_recorded-- > 0);
	/* Undo's methods pass on what the keeper says, which is trusted. */
	if (role == AS_CLIENT && content && world.sockets[AS_KEEPER] < 0)
		assert(!text_is_blank(json_get_text(json_array_get(content, 0), "text")));
}

static bool listen_as(enum role role)
{
	GString *heard = world.heard[role];

	if (read_some(world.sockets[role], heard, 1 << 16) <= 0)
		return false;
	if (role == AS_WORKER && world.greeting_due) {
		g_string_erase(heard, 0, sizeof(uid_t));
		world.greeting_due = false;
	}
	for (const char *end; (end = strchr(heard->str, '\n'));) {
		json_auto_t *message =
			json_loadb(heard->str, end - heard->str, JSON_ALLOW_NUL, NULL);

		check_message(role, message);
		g_string_erase(heard, 0, end - heard->str + 1);
	}
	return true;
}

static void play(struct session *session, GString *line)
{
	const char *letter = line->len ? memchr(letters, g_ascii_toupper(*line->str), ROLES) : NULL;

	g_string_append_c(line, '\n');
	if (*line->str == '!')
		world.log_fails = !world.log_fails;
	else if (letter && *letter == *line->str)
		write_all(world.sockets[letter - letters], line->str + 1, line->len - 1);
	else if (letter)
		shutdown(world.sockets[letter - letters], SHUT_WR);
	do
		settle(session->loop);
	while (listen_as(AS_CLIENT) || listen_as(AS_WORKER) || listen_as(AS_KEEPER) ||
	       listen_as(AS_PROXY));
}

static const Settings *settings(void)
{
	static char *listed[] = { "listed.test", NULL };
	static Plan plan = {
		.workspace = "/work",
		.home = "/home/user",
		.namespaces = true,
		.network = { .enabled = true, .listed = listed, .grants_dir = "/nonexistent" }
	};
	static Settings *loaded;

	if (!loaded) {
		loaded = settings_load(&(struct arguments){ 0 }, NULL);
		plan.left_out = g_ptr_array_new();
		plan.caches = g_ptr_array_new();
		loaded->plan = &plan;
	}
	return loaded;
}

static void clear_session(struct session *session)
{
	calls_write_off(session);
	assert(world.open_records == 0);
	assert(session->network.waiting.length == 0);
	consent_clear(session);
	ports_clear(session);
	servers_clear(session);
	for (enum peer peer = 0; peer < PEERS; peer++) {
		link_close(&session->links[peer]);
		g_free(session->links[peer].failure);
	}
	rpc_free(session->client.rpc);
	sd_event_unref(session->loop);
	catalogue_free(session->catalogue);
	g_free(session->client.conversation);
	json_decref(session->client.capabilities);
	g_ptr_array_unref(session->client.questions);
	json_decref(session->jail.jobs);
	g_string_free(session->notes, true);
	g_ptr_array_unref(session->calls);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autoptr(GPtrArray) lines = input_lines(data, size);
	struct session session = {
		.settings = settings(),
		.catalogue = catalogue_extend(settings()->catalogue),
		.client = { .person = { .may_use = true, .name = "user" },
		            .questions = g_ptr_array_new() },
		.jail.jobs = json_object(),
		.notes = g_string_new(NULL),
		.calls = g_ptr_array_new(),
	};
	int pair[2];

	socket_pair(pair);
	world = (typeof(world)){ { pair[0], -1, -1, -1 } };
	for (enum role role = 0; role < ROLES; role++)
		world.heard[role] = g_string_new(NULL);
	g_assert(sd_event_new(&session.loop) >= 0);
	add_links(&session);
	session.client.rpc = rpc_new(session.loop, pair[1], pair[1], &service, &session, NULL);
	for (size_t i = 0; i < lines->len; i++)
		play(&session, lines->pdata[i]);

	/* Nothing may wait for a peer that has gone. */
	while (session.relayed > 0 && (session.links[JAIL].rpc || session.links[KEEPER].rpc)) {
		g_autoptr(GString) hang_up = g_string_new(session.links[JAIL].rpc ? "w" : "k");

		play(&session, hang_up);
	}
	assert(session.relayed == 0);
	clear_session(&session);
	for (enum role role = 0; role < ROLES; role++) {
		release_fd(&world.sockets[role]);
		g_string_free(world.heard[role], true);
	}
	return 0;
}
