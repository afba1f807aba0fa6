#include "toolworker/host/keeper/clients.h"

#include <inttypes.h>

#include "common/meta.h"
#include "common/text.h"
#include "toolworker/host/keeper/journal.h"
#include "toolworker/host/keeper/steps.h"
#include "toolworker/host/keeper/undo.h"

/* A jail ends as soon as its monitor does; this is ample. */
static const uint64_t JAILS_LAST_BREATH_US = G_USEC_PER_SEC;

struct client {
	struct keeper *keeper;
	Rpc *rpc;        /* null once the monitor has gone */
	json_t *calls;   /* the open step of each running call, by its name */
	json_t *waiting; /* requests, until the first checkpoint is complete */
	json_t *jobs_about;
	int64_t jobs; /* their open step, or 0 */
	unsigned gaps_told;
	int64_t journal_seen; /* at the end of its last call */
};

static bool must_wait(struct client *client, const char *method, json_t *id, json_t *params)
{
	if (!client->keeper->ready)
		json_array_append_new(client->waiting, json_pack("[s, O, O]", method, id, params));
	return !client->keeper->ready;
}

static void on_begin(void *owner, json_t *id, json_t *params)
{
	struct client *client = owner;
	Store *store = client->keeper->mirror.store;

	if (must_wait(client, "begin", id, params))
		return;
	keeper_begin(client->keeper);
	/* The call may start: nothing will look at the workspace before its step is open. */
	rpc_reply(client->rpc, id, json_object());
	json_object_set_new(client->calls, json_get_text(params, "call"),
	                    json_integer(step_open(store, STEP_CALL, params)));
	keeper_commit(client->keeper);
}

static void tell_of_gaps(struct client *client, json_t *notices)
{
	const struct mirror *mirror = &client->keeper->mirror;

	for (enum gap gap = GAP_LARGE; gap >= GAP_CROWDED; gap--) {
		if (!(mirror->gaps & ~client->gaps_told & GAP_BIT(gap)))
			continue;

		g_autofree char *text =
			g_strdup_printf("%s miss part of the workspace: %s (first at %.200s)",
		                        gap == GAP_FULL ? "Checkpoints" : "Checkpoints and guards",
		                        gap_reason(gap), mirror->gap_paths[-gap]);

		json_array_append_new(notices, json_from_text(text));
	}
	client->gaps_told = mirror->gaps;
}

/* The model's picture of the files is stale, if the user did it from another terminal. */
static void tell_of_undoing(struct client *client, json_t *notices)
{
	Store *store = client->keeper->mirror.store;
	int64_t seen = client->journal_seen;

	client->journal_seen = journal_end(store);
	if (seen < 0 || seen == client->journal_seen)
		return;

	g_autoptr(Rows) rows = query(store, "SELECT id, kind, first FROM steps ORDER BY id DESC");

	while (next_row(store, rows) && column_number(rows, 2) >= seen) {
		if (!g_strv_contains(WORDS(STEP_UNDO, STEP_REDO), column_text(rows, 1)))
			continue;

		g_autoptr(GArray) changes =
			changes_of_step(store, column_number(rows, 0), CHANGES_MADE);

		changes_keep_notable(changes);

		g_autofree char *summary = changes_summary(changes);

		if (summary && json_array_size(notices) < 10)
			json_array_insert_new(notices, 0,
			                      json_sprintf("Before this call the user's %s %s",
			                                   column_text(rows, 1), summary));
	}
}

static json_t *take_notices(struct client *client)
{
	GPtrArray *general = client->keeper->mirror.notices;
	json_t *notices = json_array();

	tell_of_undoing(client, notices);
	tell_of_gaps(client, notices);
	for (size_t i = 0; i < general->len; i++)
		json_array_append_new(notices, json_from_text(general->pdata[i]));
	g_ptr_array_set_size(general, 0);
	return notices;
}

static void stop_waiting(struct client *client, const char *call)
{
	for (size_t i = json_array_size(client->waiting); i-- > 0;)
		if (text_equal(json_get_text(json_array_get(json_array_get(client->waiting, i), 2),
		                             "call"),
		               call))
			json_array_remove(client->waiting, i);
}

static void on_end(void *owner, json_t *id, json_t *params)
{
	struct client *client = owner;
	const char *call = json_get_text(params, "call");
	int64_t step = json_get_integer(client->calls, call);
	json_t *report = json_object();

	if (!step) { /* it was cancelled before it began, or began under a keeper that died */
		stop_waiting(client, call);
		return rpc_reply(client->rpc, id, report);
	}
	keeper_begin(client->keeper);
	step_close(client->keeper->mirror.store, step, report);
	json_object_set_new(report, "notices", take_notices(client));
	/* If we die now, the next keeper finds the step open, and closes it over the same changes.
	 */
	rpc_reply(client->rpc, id, report);
	json_object_del(client->calls, call);
	keeper_commit(client->keeper);
}

static void open_jobs(struct client *client)
{
	g_autofree char *label =
		g_strdup_printf("%04x%08x", g_random_int() & 0xffff, g_random_int());

	json_object_set_new(client->jobs_about, "call", json_string(label));
	client->jobs = step_open(client->keeper->mirror.store, STEP_JOBS, client->jobs_about);
}

static void close_jobs(struct client *client)
{
	json_auto_t *report =
		json_pack("{s:O}", "call", json_object_get(client->jobs_about, "call"));

	step_close(client->keeper->mirror.store, client->jobs, report);
	client->jobs = 0;
	if (client->rpc && json_object_get(report, "put_back"))
		rpc_notify(client->rpc, "put_back", json_incref(report));
}

/* While a call of its own runs, that call tells of what is put back. */
bool clients_check_jobs(struct keeper *keeper)
{
	bool any = false;

	for (size_t i = 0; i < keeper->clients->len; i++) {
		struct client *client = keeper->clients->pdata[i];
		bool wanted = client->jobs_about && json_object_size(client->calls) == 0;

		if (client->jobs &&
		    (!wanted || step_has_put_back(keeper->mirror.store, client->jobs)))
			close_jobs(client);
		if (!client->jobs && wanted)
			open_jobs(client);
		any |= client->jobs_about != NULL;
	}
	return any;
}

/* `params` is empty once the last job has died. */
static void on_jobs(void *owner, json_t *id, json_t *params)
{
	struct client *client = owner;

	if (must_wait(client, "jobs", id, params))
		return;
	keeper_begin(client->keeper);
	if (client->jobs)
		close_jobs(client);
	json_decref(client->jobs_about);
	client->jobs_about = json_object_size(params) ? json_copy(params) : NULL;
	sd_event_source_set_enabled(client->keeper->news, SD_EVENT_ON);
	keeper_commit(client->keeper);
	rpc_reply(client->rpc, id, json_object());
}

static void serve(struct client *client, undo_method *method, json_t *id, json_t *params)
{
	g_autoptr(GError) error = NULL;

	keeper_begin(client->keeper);

	json_t *result = method(&client->keeper->mirror, params, &error);

	if (result) {
		client->journal_seen = -1;
		json_object_set_new(result, "notices", take_notices(client));
	}
	keeper_commit(client->keeper);
	if (result)
		rpc_reply(client->rpc, id, result);
	else
		rpc_refuse(client->rpc, id, RPC_REFUSED, "%s", error->message);
}

#define PERSONS_REQUEST(handler, name, method) \
	static void handler(void *client, json_t *id, json_t *params) \
	{ \
		if (!must_wait(client, name, id, params)) \
			serve(client, method, id, params); \
	}

PERSONS_REQUEST(on_changes, METHOD_CHANGES, list_changes)
PERSONS_REQUEST(on_diff, METHOD_DIFF, list_contents)
PERSONS_REQUEST(on_undo, METHOD_UNDO, undo_calls)
PERSONS_REQUEST(on_redo, METHOD_REDO, redo_calls)

static void on_ping(void *owner, json_t *id, json_t *params G_GNUC_UNUSED)
{
	rpc_reply(((struct client *)owner)->rpc, id, json_object());
}

static const struct rpc_method methods[] = {
	{ "begin", on_begin },
	{ "end", on_end },
	{ "jobs", on_jobs },
	{ "ping", on_ping },
	{ METHOD_CHANGES, on_changes },
	{ METHOD_DIFF, on_diff },
	{ METHOD_UNDO, on_undo },
	{ METHOD_REDO, on_redo },
	{ 0 },
};

void clients_resume(struct keeper *keeper)
{
	for (size_t i = 0; i < keeper->clients->len; i++) {
		struct client *client = keeper->clients->pdata[i];
		json_t *request;
		size_t index;

		json_array_foreach (client->waiting, index, request)
			for (const struct rpc_method *method = methods; method->name; method++)
				if (text_equal(method->name,
				               json_as_text(json_array_get(request, 0))))
					method->request(client, json_array_get(request, 1),
					                json_array_get(request, 2));
		json_array_clear(client->waiting);
	}
}

static void client_free(struct client *client)
{
	struct keeper *keeper = client->keeper;

	g_ptr_array_remove_fast(keeper->clients, client);
	json_decref(client->calls);
	json_decref(client->waiting);
	json_decref(client->jobs_about);
	g_free(client);
	keeper_end_if_idle(keeper);
}

static int on_jail_surely_dead(sd_event_source *source G_GNUC_UNUSED, uint64_t now G_GNUC_UNUSED,
                               void *owner)
{
	struct client *client = owner;
	struct keeper *keeper = client->keeper;
	const char *call;
	json_t *step;

	keeper_begin(keeper);
	json_object_foreach (client->calls, call, step)
		step_close(keeper->mirror.store, json_integer_value(step), NULL);
	if (client->jobs)
		close_jobs(client);
	client_free(client);
	keeper_commit(keeper);
	return 0;
}

static void on_closed(void *owner, const char *why G_GNUC_UNUSED)
{
	struct client *client = owner;

	g_clear_pointer(&client->rpc, rpc_free);
	json_array_clear(client->waiting);
	if (json_object_size(client->calls) == 0 && !client->jobs_about)
		client_free(client);
	else
		sd_event_add_time_relative(client->keeper->loop, NULL, CLOCK_MONOTONIC,
		                           JAILS_LAST_BREATH_US, 0, on_jail_surely_dead, client);
}

void client_add(struct keeper *keeper, int socket)
{
	static const struct rpc_service service = { methods, .closed = on_closed };
	struct client *client = g_new(struct client, 1);

	*client = (struct client){ keeper, .calls = json_object(), .waiting = json_array(),
		                   .journal_seen = -1 };
	g_ptr_array_add(keeper->clients, client);
	if (!(client->rpc = rpc_new(keeper->loop, socket, socket, &service, client, NULL)))
		client_free(client);
}

void clients_notify(const struct keeper *keeper, const char *method, const char *text)
{
	for (size_t i = 0; i < keeper->clients->len; i++) {
		const struct client *client = keeper->clients->pdata[i];

		if (client->rpc)
			rpc_notify(client->rpc, method,
			           json_pack("{s:o}", "text", json_from_text(text)));
	}
}
