#include "agentd/server/session.h"

#include <malloc.h>
#include <sys/socket.h>

#include "agentd/conversation/calls.h"
#include "agentd/conversation/compaction.h"
#include "agentd/conversation/loop.h"
#include "agentd/conversation/planning.h"
#include "agentd/conversation/prompt.h"
#include "agentd/conversation/view.h"
#include "common/meta.h"
#include "common/meta_acp.h"
#include "common/text.h"

enum {
	/* A client that has just gone may still hold its conversation for a moment. */
	BUSY_TRIES = 40,
	BUSY_PAUSE_MS = 25,
	LARGEST_SERVERS = 1 << 20,
	DEEPEST_SERVERS = 32,
	WORTH_TRIMMING = 1 << 20,
};

typedef struct {
	Settings *settings;
	Store *store;
	char *id;
	struct user *user;
	size_t charged; /* to the user's `history` */
	struct caller caller;
	Conversation *conversation; /* null until one is opened */
	GQueue jobs;
	unsigned prompts; /* among the jobs, or under way */
	bool ending;
} Session;

typedef json_t *job_handler(Session *session, json_t *params, GError **error);

/* A request that waits its turn. Handlers wait for events, so they cannot run inside one. */
struct job {
	job_handler *handler;
	json_t *id, *params;
	enum halt halt;
};

static json_t *invalid(GError **error, const char *message)
{
	g_set_error_literal(error, RPC_ERROR, RPC_INVALID_PARAMS, message);
	return NULL;
}

static bool check_cwd(const char *cwd, GError **error)
{
	if (cwd && g_path_is_absolute(cwd) && strlen(cwd) < PATH_MAX)
		return true;
	invalid(error, "cwd must be an absolute path");
	return false;
}

static bool has_room(const Session *session, GError **error)
{
	int64_t limit = session->settings->config->agent.history_per_user;

	if (session->user->history <= (size_t)limit)
		return true;
	g_set_error(error, RPC_ERROR, RPC_REFUSED,
	            "your open conversations hold over %" PRId64
	            " MiB, which is agent.history_per_user; close some, or start a new one",
	            limit >> 20);
	return false;
}

/* Brings the user's account up to date, after `freed` other bytes were let go of. */
static void settle_account(Session *session, size_t freed)
{
	size_t held = session->conversation ? session->conversation->history->bytes : 0;

	session->user->history += held - session->charged;
	if (freed + session->charged > held + WORTH_TRIMMING) /* malloc would keep small blocks */
		malloc_trim(0);
	session->charged = held;
}

/* Nobody else may make agentd connect to a socket, or choose what its key pays for. */
static bool is_owner(const Session *session, const char *wish, GError **error)
{
	if (session->caller.uid == getuid() || session->caller.uid == 0)
		return true;
	g_set_error(error, RPC_ERROR, RPC_REFUSED, "only the user who runs agentd may %s", wish);
	return false;
}

static bool take_tools(Session *session, const json_t *params, GError **error)
{
	const char *worker = json_as_text(meta_get(params, ACP_META_WORKER));
	json_t *servers = json_object_get(params, "mcpServers");

	if (worker && !is_owner(session, "name a toolworker", error))
		return false;
	if (json_footprint(servers) > LARGEST_SERVERS || !json_is_shallow(servers, DEEPEST_SERVERS))
		return invalid(error, "mcpServers is too large");
	g_free(session->caller.worker);
	session->caller.worker = g_strdup(worker);
	json_decref(session->caller.servers);
	session->caller.servers = json_array_size(servers) ? json_incref(servers) : NULL;
	return true;
}

static json_t *run_new(Session *session, json_t *params, GError **error)
{
	const char *given = json_get_text(params, "cwd");

	if (!check_cwd(given, error) || !take_tools(session, params, error))
		return NULL;

	g_autofree char *cwd = g_canonicalize_filename(given, NULL);

	session->conversation = conversation_create(session->settings, session->store,
	                                            &session->caller, cwd, error);
	return session->conversation ? json_pack("{s:s, s:o}", "sessionId", session->id, "modes",
	                                         planning_modes(session->conversation))
	                             : NULL;
}

static Record *open_record(Session *session, GError **error)
{
	for (int tries = 1;; tries++) {
		Record *record =
			record_open(session->store, session->id, session->caller.uid, error);

		if (record || (*error)->code != EBUSY || tries == BUSY_TRIES ||
		    !caller_sleep(&session->caller, BUSY_PAUSE_MS))
			return record;
		g_clear_error(error);
	}
}

static json_t *run_resume(Session *session, json_t *params, GError **error)
{
	const char *cwd = json_get_text(params, "cwd");

	if ((cwd && !check_cwd(cwd, error)) || !has_room(session, error) ||
	    !take_tools(session, params, error))
		return NULL;

	Record *record = session->conversation ? NULL : open_record(session, error);

	if (record)
		session->conversation = conversation_resume(session->settings, record,
		                                            &session->caller, cwd, error);
	return session->conversation
	               ? json_pack("{s:o}", "modes", planning_modes(session->conversation))
	               : NULL;
}

static json_t *run_load(Session *session, json_t *params, GError **error)
{
	json_t *result = run_resume(session, params, error);

	if (result)
		view_replay(session->conversation);
	return result;
}

static json_t *run_list(Session *session, json_t *params, GError **error)
{
	const char *cwd = json_get_text(params, "cwd"), *cursor = json_get_text(params, "cursor");

	if (cwd && !check_cwd(cwd, error))
		return NULL;
	if (cursor && !g_ascii_string_to_signed(cursor, 10, 1, INT64_MAX, NULL, NULL))
		return invalid(error, "cursor must be the nextCursor of an earlier list");
	return store_list(session->store, session->caller.uid, cwd, cursor, error);
}

static json_t *run_close(Session *session, json_t *params G_GNUC_UNUSED,
                         GError **error G_GNUC_UNUSED)
{
	g_clear_pointer(&session->conversation, conversation_free);
	return json_object();
}

static json_t *run_delete(Session *session, json_t *params G_GNUC_UNUSED, GError **error)
{
	g_clear_pointer(&session->conversation, conversation_free);

	g_autoptr(Record) record = open_record(session, error);

	if (record)
		return record_delete(record, error) ? json_object() : NULL;
	if (!g_error_matches(*error, FAILURE, ENOENT))
		return NULL;
	g_clear_error(error); /* ACP counts it as deleted */
	return json_object();
}

static bool need_conversation(Session *session, GError **error)
{
	if (!session->conversation) {
		set_failure(error, ENOENT, "that conversation is not open");
		return false;
	}
	session->conversation->spent = (struct usage){ 0 };
	return has_room(session, error);
}

static json_t *describe_usage(const struct usage *usage)
{
	return json_pack("{s:I, s:I, s:I}", "input", usage->input, "cached", usage->cached,
	                 "output", usage->output);
}

/* ACP wants a cancelled turn answered as such, whatever failed on the way out. */
static json_t *turn_result(const Session *session, const char *reason, GError **error)
{
	if (!reason && !session->caller.halt)
		return NULL;
	g_clear_error(error);
	return json_pack("{s:s, s:{s:o}}", "stopReason", reason ?: "cancelled", "_meta",
	                 ACP_META_USAGE, describe_usage(&session->conversation->spent));
}

static json_t *run_prompt(Session *session, json_t *params, GError **error)
{
	g_autoptr(GError) why = NULL;
	json_auto_t *prompt = prompt_from_acp(json_object_get(params, "prompt"), &why);

	if (!prompt)
		return invalid(error, why->message);
	if (!need_conversation(session, error))
		return NULL;
	return turn_result(session, loop_run(session->conversation, prompt, error), error);
}

static json_t *run_compact(Session *session, json_t *params, GError **error)
{
	if (!need_conversation(session, error))
		return NULL;
	if (json_array_size(session->conversation->history->messages) < 2) {
		caller_notice(&session->caller, "There is nothing to summarise.");
		return turn_result(session, "end_turn", error);
	}
	return turn_result(session,
	                   model_look_up(session->conversation->model, error) &&
	                                   compact(session->conversation, BETWEEN_TURNS,
	                                           json_get_text(params, "focus"), error)
	                           ? "end_turn"
	                           : NULL,
	                   error);
}

static json_t *run_note(Session *session, json_t *params, GError **error)
{
	const char *text = json_get_text(params, "text");

	if (!text || text_is_blank(text))
		return invalid(error, "a note needs a text");
	return need_conversation(session, error) &&
	                       history_note(session->conversation->history, text, error)
	               ? json_object()
	               : NULL;
}

static json_t *run_call(Session *session, json_t *params, GError **error)
{
	const char *name = json_get_text(params, "name");
	json_t *arguments = json_object_get(params, "arguments");

	if (!name || !json_is_object(arguments))
		return invalid(error, "a call needs a name, and arguments as an object");
	return need_conversation(session, error)
	               ? calls_run_for_user(session->conversation, name, arguments, error)
	               : NULL;
}

static json_t *run_rewind(Session *session, json_t *params, GError **error)
{
	if (!need_conversation(session, error))
		return NULL;

	History *history = session->conversation->history;
	json_auto_t *prompts = history_prompts(history);
	json_t *turn = json_object_get(params, "turn"), *prompt;
	size_t i;

	json_object_clear(session->conversation->visited);
	json_array_foreach (prompts, i, prompt)
		if (json_equal(json_object_get(prompt, "turn"), turn))
			return history_retract(history, json_array_size(prompts) - i, error)
			               ? json_object()
			               : NULL;
	return invalid(error, "turn must be that of a prompt which still counts");
}

static json_t *run_model(Session *session, json_t *params, GError **error)
{
	const char *name = json_get_text(params, "name");

	if (!need_conversation(session, error))
		return NULL;

	Model *model = session->conversation->model;

	if (!name) {
		json_t *names = model_names(model, error);

		return names ? json_pack("{s:o}", "models", names) : NULL;
	}
	if (text_is_blank(name))
		return invalid(error, "a model's name cannot be blank");
	return is_owner(session, "choose the model", error) && model_switch(model, name, error)
	               ? json_object()
	               : NULL;
}

static json_t *run_network(Session *session, json_t *params, GError **error)
{
	return need_conversation(session, error)
	               ? toolbox_request(session->conversation->toolbox, METHOD_NETWORK,
	                                 json_incref(params), error)
	               : NULL;
}

static json_t *run_status(Session *session, json_t *params, GError **error)
{
	Conversation *conversation = session->conversation;

	if (!conversation && !need_conversation(session, error))
		return NULL;
	if (json_is_true(json_object_get(params, "lookUp")))
		model_look_up(conversation->model, NULL);

	const struct profile *profile = model_profile(conversation->model);
	const json_t *greeting = conversation->toolbox->greeting;
	json_t *activity = toolbox_request(conversation->toolbox, METHOD_ACTIVITY, NULL, NULL);

	return json_pack("{s:{s:o*, s:o*, s:I, s:b}, s:I, s:o, s:{s:O*, s:O*}, s:o*, s:o}", "model",
	                 "name", json_from_text(profile->name), "url",
	                 json_from_text(session->settings->public_url), "window",
	                 (json_int_t)profile->window, "assumed", profile->window_is_assumed, "used",
	                 conversation->history->tokens, "usage",
	                 describe_usage(&conversation->total), "jail", "isolation",
	                 meta_get(greeting, META_ISOLATION), "description",
	                 json_object_get(greeting, "instructions"), "activity", activity, "prompts",
	                 history_prompts(conversation->history));
}

static void halt_all(Session *session, enum halt halt)
{
	session->caller.halt = MAX(session->caller.halt, halt);
	for (GList *link = session->jobs.head; link; link = link->next) {
		struct job *job = link->data;

		job->halt = MAX(job->halt, halt);
	}
}

static void enqueue(Session *session, job_handler *handler, json_t *id, json_t *params)
{
	struct job job = { handler, json_incref(id), json_incref(params) };

	if (handler == run_close || handler == run_delete)
		halt_all(session, HALT_NOW);
	session->prompts += handler == run_prompt;
	g_queue_push_tail(&session->jobs, g_memdup2(&job, sizeof job));
}

#define QUEUED(name) \
	static void on_##name(void *session, json_t *id, json_t *params) \
	{ \
		enqueue(session, run_##name, id, params); \
	}

QUEUED(new)
QUEUED(load)
QUEUED(resume)
QUEUED(list)
QUEUED(close)
QUEUED(delete)
QUEUED(prompt)
QUEUED(compact)
QUEUED(note)
QUEUED(call)
QUEUED(rewind)
QUEUED(model)
QUEUED(network)
QUEUED(status)

/* These two do not wait for the turn to end. */
static void on_set_mode(void *owner, json_t *id, json_t *params)
{
	Session *session = owner;
	const char *mode = json_get_text(params, "modeId") ?: "";

	if (!session->conversation)
		return rpc_refuse(session->caller.rpc, id, ACP_NOT_FOUND,
		                  "that conversation is not open");
	if (!g_strv_contains(WORDS(MODE_DEFAULT, MODE_PLAN), mode))
		return rpc_refuse(session->caller.rpc, id, RPC_INVALID_PARAMS,
		                  "the modes are " MODE_DEFAULT " and " MODE_PLAN);
	session->conversation->toolbox->read_only = text_equal(mode, MODE_PLAN);
	rpc_reply(session->caller.rpc, id, json_object());
}

static void on_steer(void *owner, json_t *id, json_t *params)
{
	Session *session = owner;
	g_autoptr(GError) why = NULL;
	json_t *content = prompt_from_acp(json_object_get(params, "prompt"), &why);

	if (!content)
		return rpc_refuse(session->caller.rpc, id, RPC_INVALID_PARAMS, "%s", why->message);
	json_array_append_new(session->caller.steering,
	                      json_pack("{s:O, s:o}", "id", id, "content", content));
	if (session->prompts == 0)
		caller_settle_steering(&session->caller, false);
}

static void on_cancel(void *session, json_t *params G_GNUC_UNUSED)
{
	halt_all(session, HALT_NOW);
}

static void on_end(void *session, json_t *params G_GNUC_UNUSED)
{
	halt_all(session, HALT_NOW);
	((Session *)session)->ending = true;
}

static void on_finish(void *session, json_t *params G_GNUC_UNUSED)
{
	halt_all(session, HALT_AFTER_CALLS);
	((Session *)session)->caller.stopping = true;
	((Session *)session)->ending = true;
}

static void on_closed(void *session, const char *why G_GNUC_UNUSED)
{
	on_end(session, NULL);
}

static const struct rpc_method methods[] = {
	{ "session/new", on_new },
	{ "session/load", on_load },
	{ "session/resume", on_resume },
	{ "session/list", on_list },
	{ "session/close", on_close },
	{ "session/delete", on_delete },
	{ "session/prompt", on_prompt },
	{ ACP_COMPACT, on_compact },
	{ ACP_NOTE, on_note },
	{ "session/set_mode", on_set_mode },
	{ ACP_STEER, on_steer },
	{ ACP_CALL, on_call },
	{ ACP_REWIND, on_rewind },
	{ ACP_MODEL, on_model },
	{ ACP_NETWORK, on_network },
	{ ACP_STATUS, on_status },
	{ "session/cancel", .notification = on_cancel },
	{ SESSION_END, .notification = on_end },
	{ SESSION_FINISH, .notification = on_finish },
	{ 0 },
};

static int code_of(const GError *error)
{
	if (error->domain == RPC_ERROR)
		return error->code;
	return g_error_matches(error, FAILURE, ENOENT) ? ACP_NOT_FOUND : RPC_INTERNAL_ERROR;
}

/* What no turn has taken goes back to the client, which may make a prompt of it. */
static void end_prompt(Session *session)
{
	session->prompts--;
	while (json_array_size(session->caller.steering) > 0)
		caller_settle_steering(&session->caller, false);
}

/* Returns the size of the request, which is now freed. */
static size_t do_next_job(Session *session)
{
	g_autofree struct job *job = g_queue_pop_head(&session->jobs);
	json_auto_t *id = job->id, *params = job->params;
	g_autoptr(GError) error = NULL;

	session->caller.halt = job->halt;

	json_t *result = job->handler(session, params, &error);

	if (job->handler == run_prompt)
		end_prompt(session);
	if (result) {
		rpc_reply(session->caller.rpc, id, result);
		if (session->conversation) /* only now does the client know the session */
			toolbox_report(session->conversation->toolbox);
	} else {
		rpc_refuse(session->caller.rpc, id, code_of(error), "%s", error->message);
	}
	return json_footprint(params);
}

static void session_free(Session *session)
{
	g_clear_pointer(&session->conversation, conversation_free);
	settle_account(session, 0);
	g_clear_pointer(&session->caller.rpc, rpc_free);
	sd_event_unref(session->caller.loop);
	settings_unref(session->settings);
	json_decref(session->caller.steering);
	json_decref(session->caller.servers);
	g_free(session->caller.worker);
	g_free(session->id);
	g_free(session);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Session, session_free)

static void *run(void *data)
{
	g_autoptr(Session) session = data;

	while (session->jobs.length > 0 || !session->ending)
		if (session->jobs.length > 0)
			settle_account(session, do_next_job(session));
		else
			caller_wait(&session->caller);
	rpc_flush(session->caller.rpc);
	return NULL;
}

GThread *session_start(Settings *settings, Store *store, const char *id, struct user *user, int *fd,
                       GError **error)
{
	static const struct rpc_service service = { methods, .closed = on_closed };
	g_autoptr(Session) session = g_new(Session, 1);
	int pair[2];

	*session = (Session){ settings_ref(settings), store, g_strdup(id), user };
	session->caller = (struct caller){ .session = session->id,
		                           .uid = user->uid,
		                           .steering = json_array() };
	errno = -sd_event_new(&session->caller.loop);
	if (errno || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0) {
		failure_errno(error, "cannot start a session");
		return NULL;
	}

	auto_fd int near = pair[0];

	session->caller.rpc =
		rpc_new(session->caller.loop, pair[1], pair[1], &service, session, error);

	GThread *thread =
		session->caller.rpc ? g_thread_try_new("session", run, session, error) : NULL;

	if (thread) {
		session = NULL; /* the thread's now */
		*fd = g_steal_fd(&near);
	}
	return thread;
}
