#include "toolworker/host/keeper/clients.h"

#include <poll.h>

#include "common/files.h"
#include "common/meta.h"
#include "common/text.h"
#include "toolworker/host/keeper/changesets.h"
#include "toolworker/host/keeper/guard.h"
#include "toolworker/host/keeper/summary.h"
#include "toolworker/host/keeper/undo.h"
#include "toolworker/shared/jail.h"

enum {
	MOST_UNDOS_TOLD = 10
};

/* A jail ends as soon as its monitor does; this is ample. */
static const uint64_t JAILS_LAST_BREATH_US = G_USEC_PER_SEC;

struct client {
	struct keeper *keeper;
	int socket;
	Rpc *rpc;        /* null once the monitor has gone */
	json_t *calls;   /* the open changeset of each running call, by its name */
	json_t *waiting; /* requests, until the first checkpoint is complete */
	json_t *repairs; /* reports of what jobs did, until the store has committed */
	json_t *steps;   /* likewise, of the steps that have ended */
	char *in_steps;  /* the call that is cut into steps, if one is running */
	char *link;      /* the monitor's name for itself */
	json_t *jobs_about;
	json_t *frozen; /* the folders that they cannot write: each one's inode, by name */
	int64_t jobs;   /* their open changeset, or 0 */
	bool has_called, outside_told;
	bool skips_told[SKIP_COUNT];
	int64_t changeset_seen; /* the last, at the end of its last call; or -1 */
};

static bool must_wait(struct client *client, const char *method, json_t *id, json_t *params)
{
	if (client->keeper->ready)
		return false;
	json_array_append_new(client->waiting, json_pack("[s, O, O]", method, id, params));
	keeper_hurry(client->keeper);
	return true;
}

/* For when there is no way to go on without the store. */
static void begin_or_give_up(struct keeper *keeper, const char *urgent)
{
	g_autoptr(GError) error = NULL;

	if (!keeper_begin(keeper, urgent, &error))
		keeper->index.store->give_up(error->message);
}

/* The same, but it leaves the index as it is. */
static void begin_without_look(Store *store)
{
	g_autoptr(GError) error = NULL;

	if (!store_begin(store, &error))
		store->give_up(error->message);
}

static bool begin_or_refuse(struct client *client, const char *urgent, json_t *id)
{
	g_autoptr(GError) error = NULL;

	if (keeper_begin(client->keeper, urgent, &error))
		return true;
	rpc_refuse(client->rpc, id, RPC_REFUSED, "%s", error->message);
	return false;
}

/* The one path that a file tool will change, if its argument leaves no doubt of that. */
static const char *plain_file(const struct index *index, const char *given)
{
	const char *workspace = index->settings->plan->workspace;

	if (given && path_is_within(given, workspace))
		given += strlen(workspace) + (given[strlen(workspace)] == '/');

	g_autofree char *normal = given ? g_canonicalize_filename(given, "/") : NULL;

	if (!given || !*given || !text_equal(given, normal + 1))
		return NULL;

	auto_fd int folder = index_open_parent(index, given);
	struct entry entry =
		folder >= 0 ? entry_stat(folder, path_name(given)) : (struct entry){ 0 };

	return (entry.state.mode ? S_ISREG(entry.state.mode) && !entry.is_linked : errno == ENOENT)
	               ? given
	               : NULL;
}

/* The reply follows the commit: a call must not run on a checkpoint that is then lost. */
static void on_begin(void *owner, json_t *id, json_t *params)
{
	struct client *client = owner;
	struct keeper *keeper = client->keeper;
	Store *store = keeper->index.store;
	const char *file = plain_file(&keeper->index, json_get_text(params, "file"));
	g_autoptr(GError) error = NULL;

	/* Calls start in the order in which they came. */
	if (((!file || json_array_size(client->waiting) > 0) &&
	     must_wait(client, "begin", id, params)) ||
	    !begin_or_refuse(client, file, id))
		return;
	if (!store_check_disk(store, &error)) {
		keeper_commit(keeper);
		if (store->disk_is_full) /* the next keeper will try those files again */
			store->give_up(error->message);
		return rpc_refuse(client->rpc, id, RPC_REFUSED, "%s", error->message);
	}
	if (!client->has_called)
		guards_trust_commits(store);
	client->has_called = true;

	json_object_set_new(params, "link", json_from_text(client->link));

	int64_t changeset = changeset_open(store, KIND_CALL, params);
	json_t *reply = json_pack("{s:o, s:b}", "untracked", list_untracked(store), "early",
	                          !keeper->ready);

	if (json_is_true(json_object_get(params, "in_steps")) && !client->in_steps)
		client->in_steps = g_strdup(json_get_text(params, "call"));
	if (file)
		changeset_limit(store, changeset, file, !keeper->ready);
	json_object_set_new(client->calls, json_get_text(params, "call"), json_integer(changeset));
	keeper_commit(keeper);
	rpc_reply(client->rpc, id, reply);
}

static void tell_of_skips(struct client *client, json_t *notices)
{
	const struct index *index = &client->keeper->index;

	for (enum skip skip = 0; skip < SKIP_COUNT; skip++) {
		if (!index->first_skipped[skip] || client->skips_told[skip])
			continue;

		g_autofree char *text = g_strdup_printf(
			"%s miss part of the workspace: %s (first at %.200s)",
			skip == SKIP_FULL || skip == SKIP_LARGE ? "Checkpoints"
								: "Checkpoints and guards",
			skip_reason(skip), index->first_skipped[skip]);

		json_array_append_new(notices, json_from_text(text));
		client->skips_told[skip] = true;
	}
	if (index->outside_moved && !client->outside_told)
		json_array_append_new(
			notices,
			json_string(
				"Undo does not track the repository, which is outside the workspace: "
				"it restores files, and leaves commits and branches"));
	client->outside_told = index->outside_moved;
}

/* What the model knows of the files is stale, if the user did it from another terminal. */
static void tell_of_undoing(struct client *client, json_t *notices)
{
	Store *store = client->keeper->index.store;
	int64_t seen = client->changeset_seen;

	client->changeset_seen = query_number(
		store->db, "SELECT id FROM changesets WHERE keeper IS NULL ORDER BY id DESC");
	if (seen < 0 || seen == client->changeset_seen)
		return;

	g_autoptr(Rows) rows =
		query(store->db,
	              "SELECT id, kind, git FROM changesets WHERE id > ? AND kind IN ('" KIND_UNDO
	              "', '" KIND_REDO "') ORDER BY id DESC LIMIT ?",
	              NUMBER(seen), NUMBER(MOST_UNDOS_TOLD));

	while (next_row(store->db, rows)) {
		g_autoptr(GArray) changes =
			changes_of_changeset(store, column_number(rows, 0), CHANGES_MADE);

		changes_keep_notable(changes);

		g_autofree char *summary = summarize(changes, column_text(rows, 2));

		if (summary)
			json_array_insert_new(notices, 0,
			                      json_sprintf("Before this call the user's %s %s%s",
			                                   column_text(rows, 1),
			                                   changes->len ? "" : "changed ",
			                                   summary));
	}
}

static json_t *take_notices(struct client *client)
{
	GPtrArray *general = client->keeper->index.notices;
	json_t *notices = json_array();

	tell_of_undoing(client, notices);
	tell_of_skips(client, notices);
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
	Store *store = client->keeper->index.store;
	const char *call = json_get_text(params, "call");
	int64_t changeset = json_get_integer(client->calls, call);

	if (!changeset) /* another keeper has closed it */
		return rpc_refuse(client->rpc, id, RPC_REFUSED, "the keeper ended while it ran");

	const char *file = plain_file(&client->keeper->index, json_get_text(params, "file"));

	if (!file && must_wait(client, "end", id, params))
		return;
	begin_or_give_up(client->keeper, file);

	json_t *report = json_object();

	if (text_equal(call, client->in_steps)) {
		changeset_close_steps(store, changeset, report);
		g_clear_pointer(&client->in_steps, g_free);
	} else {
		changeset_close(store, changeset, report);
	}
	json_object_set_new(report, "notices", take_notices(client));
	json_object_del(client->calls, call);
	keeper_commit(client->keeper);
	rpc_reply(client->rpc, id, report);
}

static char *new_label(void)
{
	return g_strdup_printf("%04x%08x", g_random_int() & 0xffff, g_random_int());
}

static void cut_step(struct client *client)
{
	int64_t open = json_get_integer(client->calls, client->in_steps);
	g_autofree char *label = new_label();
	json_auto_t *report = json_pack("{s:s}", "call", label);

	if (!open)
		return;
	json_object_set_new(
		client->calls, client->in_steps,
		json_integer(changeset_cut(client->keeper->index.store, open, label, report)));
	if (json_object_get(report, "changes"))
		json_array_append(client->steps, report);
	if (json_object_get(report, "put_back"))
		json_array_append(client->repairs, report);
}

bool clients_take_steps(const struct keeper *keeper)
{
	for (size_t i = 0; i < keeper->clients->len; i++)
		if (((struct client *)keeper->clients->pdata[i])->in_steps)
			return true;
	return false;
}

void clients_cut_steps(struct keeper *keeper)
{
	for (size_t i = 0; i < keeper->clients->len; i++)
		cut_step(keeper->clients->pdata[i]);
}

static void open_jobs(struct client *client)
{
	g_autofree char *label = new_label();

	json_object_set_new(client->jobs_about, "call", json_string(label));
	json_object_set_new(client->jobs_about, "link", json_from_text(client->link));
	client->jobs = changeset_open(client->keeper->index.store, KIND_JOBS, client->jobs_about);
	changeset_exclude(client->keeper->index.store, client->jobs, client->frozen);
}

/* With no result to carry its report. */
static void close_unattended(struct client *client, int64_t changeset)
{
	Store *store = client->keeper->index.store;
	g_autofree char *label = query_text(store->db, "SELECT label FROM changesets WHERE id = ?",
	                                    NUMBER(changeset));
	json_auto_t *report = json_pack("{s:s?}", "call", label);

	changeset_close(store, changeset, report);
	if (json_object_get(report, "put_back"))
		json_array_append(client->repairs, report);
}

static void close_jobs(struct client *client)
{
	close_unattended(client, client->jobs);
	client->jobs = 0;
}

/* The call never ran. So its changeset is closed without a look, which would blame it for what the
 * user has done since it began; and the notices wait for the next call. */
static void on_drop(void *owner, json_t *id, json_t *params)
{
	struct client *client = owner;
	Store *store = client->keeper->index.store;
	const char *call = json_get_text(params, "call");
	int64_t changeset = json_get_integer(client->calls, call);

	stop_waiting(client, call);
	if (changeset) {
		begin_without_look(store);
		close_unattended(client, changeset);
		json_object_del(client->calls, call);
		if (text_equal(call, client->in_steps))
			g_clear_pointer(&client->in_steps, g_free);
		keeper_commit(client->keeper);
	}
	rpc_reply(client->rpc, id, json_object());
}

/* While a call of its own runs, that call tells of what is put back. */
bool clients_follow_jobs(struct keeper *keeper)
{
	bool any = false;

	for (size_t i = 0; i < keeper->clients->len; i++) {
		struct client *client = keeper->clients->pdata[i];
		bool wanted = client->jobs_about && json_object_size(client->calls) == 0;

		if (client->jobs &&
		    (!wanted || changeset_has_put_back(keeper->index.store, client->jobs)))
			close_jobs(client);
		if (!client->jobs && wanted)
			open_jobs(client);
		any |= client->jobs_about || client->in_steps;
	}
	return any;
}

static void send_reports(const struct client *client, const char *method, json_t *reports)
{
	for (size_t i = 0; client->rpc && i < json_array_size(reports); i++)
		rpc_notify(client->rpc, method, json_incref(json_array_get(reports, i)));
	json_array_clear(reports);
}

void clients_flush(struct keeper *keeper)
{
	for (size_t i = 0; i < keeper->clients->len; i++) {
		struct client *client = keeper->clients->pdata[i];

		send_reports(client, "step", client->steps);
		send_reports(client, "put_back", client->repairs);
	}
}

/* `params` is empty once the last job has died. */
static void on_jobs(void *owner, json_t *id, json_t *params)
{
	struct client *client = owner;

	if (json_object_size(params) == 0)
		json_object_clear(client->frozen);
	if (must_wait(client, "jobs", id, params))
		return;
	begin_or_give_up(client->keeper, NULL);
	if (client->jobs)
		close_jobs(client);
	json_decref(client->jobs_about);
	client->jobs_about = json_object_size(params) ? json_copy(params) : NULL;
	keeper_commit(client->keeper);
	rpc_reply(client->rpc, id, json_object());
}

/* It comes during a call, and holds from the end of that. */
static void on_frozen(void *owner, json_t *folders)
{
	struct client *client = owner;

	json_object_clear(client->frozen);
	if (json_object_size(folders) <= MOST_FROZEN)
		json_object_update(client->frozen, folders);
}

/* If the monitor has outlived a keeper, what its jail did meanwhile is not in doubt. */
static void on_hello(void *owner, json_t *params)
{
	struct client *client = owner;
	Store *store = client->keeper->index.store;
	const char *link = client->link = g_strdup(json_get_text(params, "link"));
	json_t *calls = json_object_get(params, "calls"), *jobs = json_object_get(params, "jobs");

	if (json_array_size(calls) == 0 && !jobs)
		return;
	begin_without_look(store);
	for (size_t i = 0; i < json_array_size(calls); i++) {
		const char *call = json_as_text(json_array_get(calls, i)) ?: "";
		int64_t changeset = changeset_adopt(store, link, call);

		if (changeset)
			json_object_set_new(client->calls, call, json_integer(changeset));
	}
	client->jobs = jobs ? changeset_adopt(store, link, NULL) : 0;
	client->jobs_about = json_copy(jobs);
	if (json_get_integer(client->calls, json_get_text(params, "in_steps")))
		client->in_steps = g_strdup(json_get_text(params, "in_steps"));
	client->has_called = true;
	store_end(store);
	keeper_hurry(client->keeper);
}

static void serve(struct client *client, undo_method *method, json_t *id, json_t *params)
{
	g_autoptr(GError) error = NULL;

	if (!begin_or_refuse(client, NULL, id))
		return;

	json_t *result = method(&client->keeper->index, params, &error);

	if (result && method != describe_tracking) {
		client->changeset_seen = -1;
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
PERSONS_REQUEST(on_doctor, METHOD_DOCTOR, describe_tracking)

static void on_ping(void *owner, json_t *id, json_t *params G_GNUC_UNUSED)
{
	rpc_reply(((struct client *)owner)->rpc, id, json_object());
}

static const struct rpc_method methods[] = {
	{ "begin", on_begin },
	{ "end", on_end },
	{ "drop", on_drop },
	{ "jobs", on_jobs },
	{ "hello", .notification = on_hello },
	{ "frozen", .notification = on_frozen },
	{ "ping", on_ping },
	{ METHOD_CHANGES, on_changes },
	{ METHOD_DIFF, on_diff },
	{ METHOD_UNDO, on_undo },
	{ METHOD_REDO, on_redo },
	{ METHOD_DOCTOR, on_doctor },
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
	json_decref(client->repairs);
	json_decref(client->frozen);
	json_decref(client->jobs_about);
	json_decref(client->steps);
	g_free(client->in_steps);
	g_free(client->link);
	g_free(client);
	keeper_end_if_idle(keeper);
}

static int on_jail_surely_dead(sd_event_source *source G_GNUC_UNUSED, uint64_t now G_GNUC_UNUSED,
                               void *owner)
{
	struct client *client = owner;
	struct keeper *keeper = client->keeper;
	const char *call;
	json_t *changeset;

	begin_or_give_up(keeper, NULL);
	json_object_foreach (client->calls, call, changeset)
		changeset_close(keeper->index.store, json_integer_value(changeset), NULL);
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

	*client = (struct client){ keeper,
		                   socket,
		                   .calls = json_object(),
		                   .waiting = json_array(),
		                   .repairs = json_array(),
		                   .steps = json_array(),
		                   .frozen = json_object(),
		                   .changeset_seen = -1 };
	g_ptr_array_add(keeper->clients, client);
	if (!(client->rpc = rpc_new(keeper->loop, socket, socket, &service, client, NULL)))
		client_free(client);
}

bool clients_have_left(const struct keeper *keeper)
{
	for (size_t i = 0; i < keeper->clients->len; i++) {
		const struct client *client = keeper->clients->pdata[i];

		if (json_object_size(client->calls) > 0 || client->jobs_about ||
		    poll(&(struct pollfd){ client->socket, POLLRDHUP }, 1, 0) != 1)
			return false;
	}
	return true;
}

static bool notify(const struct client *client, const char *method, const char *text)
{
	if (client->rpc)
		rpc_notify(client->rpc, method, json_pack("{s:o}", "text", json_from_text(text)));
	return client->rpc != NULL;
}

void clients_notify(const struct keeper *keeper, const char *method, const char *text)
{
	for (size_t i = 0; i < keeper->clients->len; i++)
		notify(keeper->clients->pdata[i], method, text);
}

void clients_report_doubt(const struct keeper *keeper, const char *paths)
{
	for (size_t i = 0; i < keeper->clients->len; i++)
		if (notify(keeper->clients->pdata[i], "in_doubt", paths))
			return;
}
