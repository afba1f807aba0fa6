#include "toolworker/host/monitor/calls.h"

#include "common/meta.h"
#include "common/text.h"
#include "toolworker/host/monitor/approval.h"
#include "toolworker/host/monitor/consent.h"
#include "toolworker/host/monitor/exec.h"
#include "toolworker/host/monitor/ports.h"
#include "toolworker/host/monitor/queries.h"
#include "toolworker/host/monitor/records.h"
#include "toolworker/host/monitor/repairs.h"
#include "toolworker/host/monitor/results.h"
#include "toolworker/host/monitor/servers.h"

enum {
	PROGRESS_BACKLOG = 256 << 10, /* progress is dropped for a client that is this far behind */
	MOST_NOTE_BYTES = 1000,
};

/* The usual call skips CHECKING and ASKING. One that the worker's policy stops goes from
 * RECORDING_CHANGES to ASKING, and round again if a person approves. */
enum call_stage {
	BEGINNING,     /* its first record is written; see begin() for what may come first */
	FINDING,       /* its tool is looked up; it may wait for an MCP server or a new jail */
	CHECKING,      /* a tool that the policy restricts: the worker looks, and runs nothing */
	ASKING,        /* a person decides */
	CHECKPOINTING, /* the keeper catches up with the workspace */
	RUNNING,       /* in the worker */
	OUTWAITING,    /* a question about the network is still open */
	RECORDING_CHANGES, /* the keeper's second look, which may have begun during RUNNING */
	OFFERING,          /* a person decides whether to keep what guards put back */
	KEEPING,           /* the keeper brings that back */
	ENDING,            /* its last record is written, and the client is answered */
	STAY,              /* not a stage: the call waits where it is, or has been freed */
};

struct pending_call {
	struct session *session;
	struct request request;
	const char *name;
	json_t *arguments;
	const struct tool *tool; /* null if there is none of that name */
	char label[LABEL_SIZE];  /* its name in the audit log */
	int64_t began;
	result_handler *handler; /* in place of a client, for a call of our own */
	void *context;

	enum call_stage stage;
	struct link *link; /* that it waits for, and the request that it sent there */
	json_int_t sent;
	Question *question;
	answer_handler *asker; /* if the question is from calls_ask() */
	char *cancelled;       /* why, if it has been */
	bool has_step;         /* the keeper has heard of its beginning, and not of its end */
	json_int_t end_sent;   /* the request that ends that step, until it is answered */

	char *rule;           /* that denied it, or asked */
	const char *approval; /* how it was approved */
	json_t *result;       /* {outcome, text}, and perhaps an image or a diff */
	json_t *untracked;    /* what undo could not restore, for the policy */
	json_t *redo;         /* what the records of KEEPING share */
	bool kept;
	json_t *report; /* the keeper's */
	GString *notes; /* for the model, after the result */
	int64_t progress;
};

static void advance(struct pending_call *call, enum call_stage stage);
static rpc_reply_handler on_reply;

static const Policy *policy_of(const struct pending_call *call)
{
	return call->session->settings->policy;
}

static bool is_exec(const struct pending_call *call)
{
	return call->tool == &exec_tool;
}

static struct ruling judge_tool(const struct pending_call *call)
{
	return is_exec(call) ? exec_judge_tool(policy_of(call))
	                     : policy_judge_tool(policy_of(call), call->name);
}

static json_t *status_of(const struct pending_call *call)
{
	return is_exec(call) ? exec_status(call->result) : NULL;
}

static const char *subject_of(const struct pending_call *call)
{
	return call->handler || is_exec(call)
	               ? json_get_text(call->arguments, "command")
	               : catalogue_subject(call->session->catalogue, call->name, call->arguments);
}

static json_t *record_of(const struct pending_call *call, const char *event)
{
	const struct session *session = call->session;
	json_t *record = session_record(session, event);

	record_set_label(record, "turn", json_as_text(meta_of(call->request.params, META_TURN)));
	record_set_label(record, "call", call->label);
	record_set_label(record, "tool", call->name);
	record_set_label(record, "subject", subject_of(call));
	record_set_label(record, "rule", call->rule);
	record_set_label(record, "approver", call->approval ? session->client.person.name : NULL);
	record_set_label(record, "approval", call->approval);
	return record;
}

static json_t *progress_token(const struct pending_call *call)
{
	json_t *token = meta_of(call->request.params, "progressToken");

	return json_is_string(token) || json_is_integer(token) ? token : NULL;
}

static enum call_stage end_with(struct pending_call *call, json_t *result)
{
	json_decref(call->result);
	call->result = result;
	return ENDING;
}

/* A person reads why a program did not run, and knows of no tool. */
static enum call_stage fail(struct pending_call *call, const char *why)
{
	const char *outcome = call->cancelled ? OUTCOME_CANCELLED : OUTCOME_ERROR;

	return end_with(call, is_exec(call)
	                              ? result_new(outcome, "%s", why)
	                              : result_new(outcome, TOOL_FAILED "%s", call->name, why));
}

static enum call_stage fail_unrun(struct pending_call *call, const char *why)
{
	g_autofree char *text = g_strconcat("it did not run: ", why, NULL);

	return fail(call, text);
}

static bool send_to(struct pending_call *call, enum peer peer, const char *method, json_t *params,
                    GError **error)
{
	call->link = &call->session->links[peer];
	call->sent = link_request(call->link, method, params, on_reply, call, error);
	return call->sent != 0;
}

static json_t *name_of(const struct pending_call *call)
{
	return json_pack("{s:s}", "call", call->label);
}

/* The keeper need not guess what one of the built-in file tools changes. What a program changes, it
 * cuts into steps. */
static json_t *for_keeper(const struct pending_call *call, json_t *params)
{
	if (is_exec(call))
		json_object_set_new(params, "in_steps", json_true());
	else if (g_strv_contains(WORDS("write_file", "edit_file"), call->name))
		json_object_set(params, "file", json_object_get(call->arguments, "path"));
	return params;
}

static void tell_asker(struct pending_call *call, enum answer answer, const char *how)
{
	answer_handler *asker = call->asker;

	call->asker = NULL;
	asker(call->session, answer, how);
}

static void drop_side_question(struct pending_call *call)
{
	if (!call->asker)
		return;
	g_clear_pointer(&call->question, question_withdraw);
	tell_asker(call, ANSWER_NONE, NULL);
}

static void reply_and_free(struct pending_call *call)
{
	struct session *session = call->session;
	struct link *keeper = &session->links[KEEPER];

	if (call->handler)
		call->handler(call->context, call->result, call->notes->str);
	if (call->request.id)
		client_reply(
			&session->client, call->request.id, call->request.params,
			result_for_client(
				call->result, call->notes,
				json_pack("{s:s, s:o*, s:O*, s:O*}", META_CALL, call->label,
		                          META_STATUS, status_of(call), META_CHANGES,
		                          json_object_get(call->report, "changes"), META_PUT_BACK,
		                          call->kept ? NULL
		                                     : json_object_get(call->report, "put_back"))));
	drop_side_question(call);
	g_clear_pointer(&call->question, question_withdraw);
	if (call->sent)
		link_forget(call->link, call->sent);
	if (call->end_sent)
		link_forget(keeper, call->end_sent);
	if (call->has_step && keeper->rpc) /* so it never ran */
		link_request(keeper, "drop", name_of(call), link_ignore_reply, NULL, NULL);
	if (is_exec(call))
		session->program = NULL;
	g_ptr_array_remove(session->calls, call);
	json_decref(call->request.id);
	json_decref(call->request.params);
	json_decref(call->arguments);
	json_decref(call->result);
	json_decref(call->report);
	json_decref(call->untracked);
	json_decref(call->redo);
	g_string_free(call->notes, true);
	g_free(call->rule);
	g_free(call->cancelled);
	g_free(call);
}

static enum call_stage find(struct pending_call *call)
{
	const struct link *jail = &call->session->links[JAIL];
	g_autoptr(GError) unknown = NULL;

	if (jail->rpc && jail->ending) /* the next one starts only when this one has gone */
		return STAY;
	if (!call->tool && !servers_are_listed(call->session, call->name))
		return STAY;
	call->tool = call->tool ?: catalogue_find(call->session->catalogue, call->name, &unknown);
	if (!call->tool)
		return end_with(call, result_new(OUTCOME_ERROR, "%s", unknown->message));
	/* If there can be no jail, a first checkpoint would be long work for nothing. */
	if (call->session->jail.is_early)
		return CHECKING;
	return judge_tool(call).verdict == VERDICT_ALLOW ? CHECKPOINTING : CHECKING;
}

static enum call_stage send_to_worker(struct pending_call *call, const char *method)
{
	g_autoptr(GError) error = NULL;
	json_t *params = json_pack("{s:s, s:O, s:b, s:b, s:b}", "name", call->name, "arguments",
	                           call->arguments, "approved", call->approval != NULL, "progress",
	                           progress_token(call) != NULL, "read_only",
	                           json_is_true(meta_of(call->request.params, META_READ_ONLY)));

	json_object_set_new(params, "exec", json_boolean(is_exec(call)));
	json_object_set(params, "untracked", call->untracked);
	json_object_set(params, "server", servers_definition(call->session, call->tool));
	return send_to(call, JAIL, method, params, &error) ? STAY : fail(call, error->message);
}

/* False if the jail is not to be believed. The call then waits for calls_lose_jail(), so that the
 * keeper looks at a workspace that nothing is writing to. */
static bool take_result(struct pending_call *call, json_t *reply, const char *failure)
{
	if (reply && !result_is_well_formed(reply, policy_of(call)))
		link_reject(call->link);
	if (reply && call->link->rejected)
		return false;
	if (failure)
		fail(call, failure);
	else
		end_with(call, json_incref(reply));
	return true;
}

static enum call_stage check(struct pending_call *call)
{
	return send_to_worker(call, "check");
}

/* The worker may know of bad arguments or a graver rule, but cannot lessen the tool's own. */
static enum call_stage after_check(struct pending_call *call, json_t *reply, const char *failure)
{
	struct ruling own = judge_tool(call);

	if (!take_result(call, reply, failure))
		return STAY;

	const char *outcome = json_get_text(call->result, "outcome");

	if (text_equal(outcome, OUTCOME_ERROR) || text_equal(outcome, OUTCOME_CANCELLED))
		return ENDING;
	call->session->jail.is_early = false;
	if (own.verdict == VERDICT_ALLOW)
		return CHECKPOINTING;
	if (!result_is_objection(call->result) ||
	    (own.verdict == VERDICT_DENY && text_equal(outcome, OUTCOME_ASK)))
		end_with(call, json_pack("{s:s, s:s}", "outcome",
		                         own.verdict == VERDICT_DENY ? OUTCOME_DENIED : OUTCOME_ASK,
		                         "rule", own.rule));
	return ASKING;
}

static enum call_stage refuse(struct pending_call *call, const char *matched, const char *why)
{
	return end_with(call, approval_refused(policy_of(call), call->rule, matched, why));
}

static enum call_stage after_answer(struct pending_call *call, enum answer answer, const char *how)
{
	g_autoptr(GError) error = NULL;

	if (answer == ANSWER_NO)
		return end_with(call, approval_declined(policy_of(call), call->rule));
	if (answer == ANSWER_NONE)
		return refuse(call, NULL, " It needs a person's approval, and none was given.");
	call->approval = how;
	/* Before it runs, so that a crash cannot lose who allowed it. */
	return session_log(call->session, record_of(call, "approval"), &error)
	               ? CHECKPOINTING
	               : fail_unrun(call, error->message);
}

static void on_answer(void *context, enum answer answer, const char *how)
{
	struct pending_call *call = context;

	call->question = NULL;
	advance(call, after_answer(call, answer, how));
}

static enum call_stage ask(struct pending_call *call)
{
	const char *matched = json_get_text(call->result, "text");

	g_free(call->rule);
	call->rule = g_strdup(json_get_text(call->result, "rule"));
	if (call->approval || !text_equal(json_get_text(call->result, "outcome"), OUTCOME_ASK))
		return refuse(call, matched, "");

	/* Its variables are the user's own, and would bury the command. */
	json_auto_t *shown = is_exec(call) ? json_pack("{s:O}", "command",
	                                               json_object_get(call->arguments, "command"))
	                                   : json_incref(call->arguments);
	g_autofree char *message =
		approval_question(policy_of(call), call->rule, call->name, shown);

	call->question = question_ask(&call->session->client, &call->request, message,
	                              json_pack("{s:s, s:s}", META_RULE, call->rule, META_REASON,
	                                        policy_reason(policy_of(call), call->rule)),
	                              on_answer, call);
	return call->question
	               ? STAY
	               : refuse(call, matched,
	                        " It needs a person's approval, and there is nobody to ask.");
}

/* Whether another call is at a stage in this range. */
static bool any_other(const struct pending_call *call, enum call_stage first, enum call_stage last)
{
	const GPtrArray *calls = call->session->calls;

	for (size_t i = 0; i < calls->len; i++) {
		const struct pending_call *other = calls->pdata[i];

		if (other != call && other->stage >= first && other->stage <= last)
			return true;
	}
	return false;
}

/* A jail holds on to the folder that it was built around. If another has taken that one's place,
 * this ends the jail. It fails until a jail that had work has gone. */
static bool follow_workspace(const struct pending_call *call, GError **error)
{
	struct session *session = call->session;
	struct link *jail = &session->links[JAIL];
	const struct stat *then = &session->jail.workspace;
	struct stat now;

	if (!jail->rpc || stat(session->settings->plan->workspace, &now) < 0 ||
	    (now.st_ino == then->st_ino && now.st_dev == then->st_dev))
		return true;
	if (jail->ending || session->jail.has_jobs || link_is_waiting(jail) ||
	    any_other(call, CHECKPOINTING, RECORDING_CHANGES)) {
		link_end(jail);
		return failure(error, "the workspace has been removed or replaced; try again");
	}
	session->jail.was_lost = true;
	link_close(jail);
	return true;
}

static enum call_stage checkpoint(struct pending_call *call)
{
	struct session *session = call->session;
	bool changes = session_needs_keeper(session) && !call->tool->read_only;
	/* So that calls start in the order in which they came, unless that would mean a long wait.
	 */
	bool queues = !session->keeper_is_slow && any_other(call, CHECKPOINTING, CHECKPOINTING);
	g_autoptr(GError) error = NULL;

	if (!follow_workspace(call, &error))
		return fail_unrun(call, error->message);
	if (!changes && !queues)
		return RUNNING;
	if (!send_to(call, KEEPER, changes ? "begin" : "ping",
	             changes ? for_keeper(call, record_of(call, "begin")) : NULL, &error))
		return fail_unrun(call, error->message);
	call->has_step = changes;
	return STAY;
}

/* The keeper is asked first if the way there is clear, so that it looks while the record is
 * written. Its reply is not read before that is done. */
static enum call_stage begin(struct pending_call *call)
{
	struct session *session = call->session;
	g_autoptr(GError) error = NULL;

	call->tool = call->tool ?: catalogue_find(session->catalogue, call->name, NULL);

	enum call_stage next = FINDING;

	if (call->tool && find(call) == CHECKPOINTING) {
		call->stage = CHECKPOINTING;
		next = checkpoint(call);
	}

	json_t *record = record_of(call, "begin");

	json_object_set_new(record, "arguments",
	                    is_exec(call) ? exec_shown_arguments(call->arguments)
	                                  : record_arguments(call->tool, call->arguments));
	if (session_log(session, record, &error))
		return next;
	fail_unrun(call, error->message);
	reply_and_free(call); /* what never began in the log does not end there */
	return STAY;
}

static enum call_stage after_checkpoint(struct pending_call *call, json_t *reply,
                                        const char *failure)
{
	json_decref(call->untracked);
	call->untracked = json_incref(json_object_get(reply, "untracked"));
	call->session->keeper_is_slow &=
		!call->has_step || json_is_true(json_object_get(reply, "early"));
	if (!failure || !call->has_step)
		return RUNNING;
	call->has_step = false;
	return fail_unrun(call, failure);
}

static enum call_stage run(struct pending_call *call)
{
	if (call->session->jail.was_lost)
		g_string_append(
			call->notes,
			"\n[The last jail ended. This one has none of its background jobs or temporary files.]");
	call->session->jail.was_lost = false;
	if (call->tool->runs == RUNS_COMMANDS)
		ports_open(call->session);
	if (!is_exec(call))
		return send_to_worker(call, "call");

	g_autoptr(GError) error = NULL;

	return exec_introduce(call->session, &error) ? send_to_worker(call, METHOD_EXEC)
	                                             : fail_unrun(call, error->message);
}

static void note_no_report(struct pending_call *call, const char *why)
{
	g_string_append_printf(call->notes,
	                       "\n[undo: What this call changed is not known yet: %s.]", why);
}

static void take_report(struct pending_call *call, json_t *report)
{
	const char *changes = json_get_text(report, "changes");
	json_t *notices = json_object_get(report, "notices");
	bool uncertain = json_is_true(json_object_get(report, "uncertain"));

	if (changes)
		g_string_append_printf(call->notes, "\n[%s]", changes);
	if (uncertain)
		g_string_append(
			call->notes,
			"\n[undo: That is uncertain: another call ran at the same time, and may have made some of these changes.]");
	for (size_t i = 0; i < json_array_size(notices); i++)
		g_string_append_printf(call->notes, "\n[undo: %s.]",
		                       json_as_text(json_array_get(notices, i)) ?: "");
	json_decref(call->report);
	call->report = json_pack("{s:s*, s:o*, s:s*, s:O*}", "changes", changes, "uncertain",
	                         uncertain ? json_true() : NULL, "put_back",
	                         json_get_text(report, "put_back"), "notices",
	                         json_array_size(notices) ? notices : NULL);
}

static void on_report(void *context, json_t *report, const GError *error)
{
	struct pending_call *call = context;

	call->end_sent = 0;
	if (error)
		note_no_report(call, link_explain(&call->session->links[KEEPER], error));
	else
		take_report(call, report);
	if (call->stage == RECORDING_CHANGES)
		advance(call, RECORDING_CHANGES);
}

static void end_step(struct pending_call *call)
{
	g_autoptr(GError) error = NULL;

	if (!call->has_step)
		return;
	call->end_sent = link_request(&call->session->links[KEEPER], "end",
	                              for_keeper(call, name_of(call)), on_report, call, &error);
	call->has_step = false;
	if (error)
		note_no_report(call, error->message);
}

static enum call_stage after_run(struct pending_call *call, json_t *reply, const char *failure)
{
	if (!take_result(call, reply, failure))
		return STAY;
	end_step(call);
	return OUTWAITING;
}

/* Programs often give up sooner than a person answers, and the answer still counts. */
static enum call_stage outwait(struct pending_call *call)
{
	if (call->tool->runs == RUNS_COMMANDS && !any_other(call, RUNNING, RUNNING))
		consent_expire(call->session);
	return call->asker ? STAY : RECORDING_CHANGES;
}

static void on_side_answer(void *context, enum answer answer, const char *how)
{
	struct pending_call *call = context;

	call->question = NULL;
	if (call->stage == OUTWAITING && answer >= ANSWER_YES && text_equal(how, "prompt"))
		g_string_append(call->notes,
		                "\n[jail: The user allowed what this command waited for, "
		                "but only after it had ended. Try again.]");
	tell_asker(call, answer, how);
	if (call->stage == OUTWAITING)
		advance(call, RECORDING_CHANGES);
}

static enum call_stage record_changes(struct pending_call *call)
{
	if (call->end_sent)
		return STAY;
	if (result_is_objection(call->result))
		return ASKING;
	return json_get_text(call->report, "put_back") && !call->cancelled ? OFFERING : ENDING;
}

/* Only a person who has seen the question can let a tool past a guard: --yes cannot. */
static void on_offer_answered(void *context, enum answer answer, const char *how)
{
	struct pending_call *call = context;

	call->question = NULL;
	advance(call, answer == ANSWER_YES && text_equal(how, "prompt") ? KEEPING : ENDING);
}

static enum call_stage offer(struct pending_call *call)
{
	g_autofree char *message = g_strdup_printf(
		"Keep this %s call's change to a guarded file? For now it has been put back: %s\n"
		"`agentctl diff --guarded %s` shows it.",
		call->name, json_get_text(call->report, "put_back"), call->label);

	call->question =
		question_ask(&call->session->client, &call->request, message,
	                     json_pack("{s:s, s:O}", META_GUARDED, call->label, META_REASON,
	                               json_object_get(call->report, "put_back")),
	                     on_offer_answered, call);
	return call->question ? STAY : ENDING;
}

static enum call_stage after_keep(struct pending_call *call, json_t *result, const char *failure)
{
	if (call->redo)
		reversal_end(call->session, call->redo, result);
	if (failure)
		g_string_append_printf(
			call->notes, "\n[undo: What was put back could not be kept: %s.]", failure);
	call->kept = !failure;
	return ENDING;
}

/* Other calls may be running. But an edit that the user made meanwhile is not overwritten. */
static enum call_stage keep(struct pending_call *call)
{
	json_auto_t *params = json_pack("{s:s, s:b}", "guarded", call->label, "amid_calls", true);
	g_autoptr(GError) error = NULL;

	if ((call->redo = reversal_begin(call->session, "redo", params, &error)) &&
	    send_to(call, KEEPER, METHOD_REDO, json_incref(params), &error))
		return STAY;
	return after_keep(call, NULL, error->message);
}

/* Only these numbers are taken from the jail. */
static void record_usage(json_t *record, const json_t *usage)
{
	for (const char *const *key = WORDS("exit_status", "signal", "cpu_ms", "peak_memory"); *key;
	     key++)
		if (json_is_integer(json_object_get(usage, *key)))
			json_object_set(record, *key, json_object_get(usage, *key));
}

static enum call_stage end(struct pending_call *call)
{
	struct session *session = call->session;
	json_t *record = record_of(call, "end");
	const char *put_back = json_get_text(call->report, "put_back");
	g_autoptr(GError) error = NULL;
	/* MCP has an error of its own for an unknown tool. */
	json_auto_t *unknown = call->tool ? NULL : g_steal_pointer(&call->request.id);

	if (put_back && call->kept)
		g_string_append_printf(
			call->notes, "\n[guard: The user chose to keep this call's change to %s.]",
			put_back);
	else if (put_back)
		g_string_append_printf(call->notes, "\n" REPAIR_NOTE, "This call", put_back,
		                       call->label);
	if (call->request.id) {
		g_string_append(call->notes, session->notes->str);
		g_string_truncate(session->notes, 0);
	}
	record_set_label(record, "outcome", json_get_text(call->result, "outcome"));
	if (call->cancelled && text_equal(json_get_text(record, "outcome"), OUTCOME_CANCELLED)) {
		record_set_label(record, "reason", call->cancelled);
		g_string_append_printf(call->notes, "\n[cancelled: %s]", call->cancelled);
	}
	record_usage(record, json_object_get(call->result, "usage"));
	json_object_update_missing(record, call->report);
	json_object_set_new(record, "duration_ms",
	                    json_integer((g_get_monotonic_time() - call->began) / 1000));
	if (!session_log(session, record, &error))
		g_string_append_printf(call->notes, "\n[%s]", error->message);
	if (unknown)
		rpc_refuse(session->client.rpc, unknown, RPC_INVALID_PARAMS, "%s",
		           json_get_text(call->result, "text"));
	reply_and_free(call);
	return STAY;
}

/* Each function returns the stage to go on to. */
static const struct {
	enum call_stage (*enter)(struct pending_call *call);
	/* With the reply to the request that `enter` sent, or else why there is none. */
	enum call_stage (*leave)(struct pending_call *call, json_t *reply, const char *failure);
} stages[] = {
	[BEGINNING] = { begin },
	[FINDING] = { find },
	[CHECKING] = { check, after_check },
	[ASKING] = { ask },
	[CHECKPOINTING] = { checkpoint, after_checkpoint },
	[RUNNING] = { run, after_run },
	[OUTWAITING] = { outwait },
	[RECORDING_CHANGES] = { record_changes },
	[OFFERING] = { offer },
	[KEEPING] = { keep, after_keep },
	[ENDING] = { end },
};

static void advance(struct pending_call *call, enum call_stage stage)
{
	while (stage != STAY) {
		call->stage = stage;
		stage = stages[stage].enter(call);
	}
}

static void on_reply(void *context, json_t *result, const GError *error)
{
	struct pending_call *call = context;

	call->sent = 0;
	advance(call, stages[call->stage].leave(call, result,
	                                        error ? link_explain(call->link, error) : NULL));
}

static struct pending_call *call_new(struct session *session, json_t *id, json_t *params)
{
	struct pending_call *call = g_new(struct pending_call, 1);
	json_t *arguments = json_object_get(params, "arguments");

	*call = (struct pending_call){
		.session = session,
		.request = { json_incref(id), json_incref(params) },
		.name = json_get_text(params, "name"),
		.arguments = arguments && !json_is_null(arguments) ? json_incref(arguments)
		                                                   : json_object(),
		.began = g_get_monotonic_time(),
		.notes = g_string_new(NULL),
	};
	record_new_label(call->label);
	g_ptr_array_add(session->calls, call);
	return call;
}

void calls_begin(void *owner, json_t *id, json_t *params)
{
	struct session *session = owner;
	struct client *client = &session->client;

	if (!client_check_revision(client, id, params))
		return;
	if (!json_get_text(params, "name"))
		rpc_refuse(client->rpc, id, RPC_INVALID_PARAMS, "tools/call needs a tool's name");
	else if (client->leaving)
		rpc_refuse(client->rpc, id, RPC_REFUSED, "the toolworker is stopping");
	else if (json_object_get(params, "requestState"))
		questions_resume(client, id, params);
	else if (session->calls->len >= MOST_CALLS && !questions_drop_oldest(client))
		rpc_refuse(client->rpc, id, RPC_REFUSED,
		           "%d calls are in flight on this connection, which is the limit",
		           MOST_CALLS);
	else
		advance(call_new(session, id, params), BEGINNING);
}

void calls_begin_exec(void *owner, json_t *id, json_t *params)
{
	struct session *session = owner;
	g_autoptr(GError) error = NULL;
	json_auto_t *as_call = exec_admit(session, params, &error);

	if (!as_call)
		return rpc_refuse(session->client.rpc, id, RPC_INVALID_PARAMS, "%s",
		                  error->message);

	struct pending_call *call = call_new(session, id, as_call);

	call->tool = &exec_tool;
	session->program = call->label;
	advance(call, BEGINNING);
}

void calls_begin_own(struct session *session, const struct tool *tool, json_t *arguments,
                     result_handler *handler, void *context)
{
	json_auto_t *params = json_pack("{s:s, s:o}", "name", tool->name, "arguments", arguments);
	struct pending_call *call = call_new(session, NULL, params);

	call->tool = tool;
	call->handler = handler;
	call->context = context;
	advance(call, BEGINNING);
}

void calls_resume(struct session *session)
{
	g_autoptr(GPtrArray) calls = g_ptr_array_copy(session->calls, NULL, NULL);

	for (size_t i = 0; i < calls->len; i++)
		if (((struct pending_call *)calls->pdata[i])->stage == FINDING)
			advance(calls->pdata[i], FINDING);
}

/* Newest first, so that the body may end the call in hand. */
#define for_each_call(call, session) \
	for (size_t left = (session)->calls->len; \
	     left > 0 && ((call) = (session)->calls->pdata[--left]);)

/* A running call ends when the worker says how, since it may have finished first. */
static void cancel(struct pending_call *call, const char *reason)
{
	call->cancelled = call->cancelled ?: g_strdup(reason);
	/* First, or the command would take its refused connection for an answer, and go on. */
	if (call->stage == RUNNING)
		link_notify(call->link, "cancel", json_pack("{s:I}", "id", call->sent));
	drop_side_question(call);
	if (call->stage == OUTWAITING)
		advance(call, RECORDING_CHANGES);
	else if (call->stage == OFFERING)
		advance(call, ENDING);
	else if (call->stage != RUNNING && call->stage != RECORDING_CHANGES &&
	         call->stage != KEEPING)
		advance(call, fail(call, "it was cancelled"));
}

void calls_cancel(void *owner, json_t *params)
{
	struct pending_call *call;

	for_each_call (call, (struct session *)owner)
		if (json_equal(call->request.id, json_object_get(params, "requestId"))) {
			json_decref(g_steal_pointer(&call->request.id));
			return cancel(call,
			              json_get_text(params, "reason") ?: "the client cancelled it");
		}
}

static json_t *describe(const struct pending_call *call)
{
	json_t *description = json_pack("{s:s}", "id", call->label);

	record_set_label(description, "tool", call->name);
	record_set_label(description, "subject", subject_of(call));
	return description;
}

/* Takes over the description. */
static json_t *with_age(json_t *description, int64_t began)
{
	json_object_set_new(description, "age_ms",
	                    json_integer((g_get_monotonic_time() - began) / 1000));
	return description;
}

json_t *calls_describe(struct session *session)
{
	json_t *all = json_array();
	struct pending_call *call;

	for_each_call (call, session)
		json_array_insert_new(all, 0, with_age(describe(call), call->began));
	return all;
}

/* The one that the worker's notification is about; or null. */
static struct pending_call *running_call(struct session *session, const json_t *params)
{
	struct pending_call *call;

	for_each_call (call, session)
		if (call->stage == RUNNING && call->sent == json_get_integer(params, "id"))
			return call;
	return NULL;
}

void calls_take_ran(void *link, json_t *params)
{
	struct pending_call *call = running_call(session_of(link), params);

	if (call && !call->link->rejected)
		end_step(call);
}

void calls_take_job(void *link, json_t *params)
{
	struct session *session = session_of(link);
	json_int_t sent = json_get_integer(params, "id");
	struct pending_call *call = running_call(session, params);
	const char *label;
	json_t *job;

	json_object_foreach (session->jail.jobs, label, job)
		if (json_get_integer(job, "sent") == sent) {
			json_object_del(session->jail.jobs, label);
			return;
		}
	if (call)
		json_object_set_new(session->jail.jobs, call->label,
		                    json_pack("{s:I, s:I, s:o}", "sent", sent, "began",
		                              (json_int_t)call->began, "call", describe(call)));
}

json_t *calls_describe_jobs(struct session *session)
{
	json_t *all = json_array(), *job;
	const char *label;

	json_object_foreach (session->jail.jobs, label, job)
		json_array_append_new(all, with_age(json_copy(json_object_get(job, "call")),
		                                    json_get_integer(job, "began")));
	return all;
}

const char *calls_stop(struct session *session, const char *label, const char *reason)
{
	json_t *job = json_object_get(session->jail.jobs, label);
	struct pending_call *call;

	if (job) {
		session_record_stop(session, label, reason);
		link_notify(&session->links[JAIL], "cancel",
		            json_pack("{s:I}", "id", json_get_integer(job, "sent")));
		session_note(session, "[What this left running was %s: %s]", reason,
		             json_get_text(json_object_get(job, "call"), "subject") ?: label);
		return "job";
	}
	for_each_call (call, session)
		if (text_equal(call->label, label)) {
			session_record_stop(session, label, reason);
			cancel(call, reason);
			return "call";
		}
	return NULL;
}

void calls_cancel_all(struct session *session, const char *reason)
{
	struct pending_call *call;

	for_each_call (call, session)
		cancel(call, reason);
}

void calls_abandon_questions(struct session *session, const char *reason)
{
	struct pending_call *call;

	for_each_call (call, session)
		if (call->stage == ASKING || call->stage == OFFERING || call->stage == OUTWAITING)
			cancel(call, reason);
		else
			drop_side_question(call);
}

void calls_write_off(struct session *session)
{
	while (session->calls->len > 0) {
		struct pending_call *call = session->calls->pdata[0];

		call->cancelled = call->cancelled ?: g_strdup("the toolworker stopped");
		/* The step of a running one stays open, until its jail has surely died. */
		call->has_step &= call->stage != RUNNING;
		advance(call, fail(call, "the toolworker stopped"));
	}
}

static void tell_progress(struct pending_call *call, const char *text)
{
	Rpc *client = call->session->client.rpc;

	if (call->request.id && text && progress_token(call) &&
	    rpc_backlog(client) < PROGRESS_BACKLOG)
		rpc_notify(client, "notifications/progress",
		           json_pack("{s:O, s:I, s:s}", "progressToken", progress_token(call),
		                     "progress", (json_int_t)++call->progress, "message", text));
}

void calls_take_progress(void *link, json_t *params)
{
	struct pending_call *call = running_call(session_of(link), params);

	if (call)
		tell_progress(call, json_get_text(params, "text"));
}

void calls_lose_jail(struct link *jail)
{
	struct pending_call *call;

	for_each_call (call, session_of(jail))
		if (call->stage == CHECKING || call->stage == RUNNING)
			advance(call, stages[call->stage].leave(call, NULL, jail->failure));
}

void calls_take_checkpoint_progress(void *link, json_t *params)
{
	struct pending_call *call;

	session_of(link)->keeper_is_slow = true;
	for_each_call (call, session_of(link))
		if (call->stage == CHECKPOINTING)
			tell_progress(call, json_get_text(params, "text"));
}

json_t *calls_with_steps(struct session *session)
{
	json_t *labels = json_array();
	struct pending_call *call;

	for_each_call (call, session)
		if (call->has_step && call->stage != CHECKPOINTING)
			json_array_append_new(labels, json_string(call->label));
	return labels;
}

bool calls_ask(struct session *session, const char *message, json_t *meta, answer_handler *handler)
{
	json_auto_t *owned = meta;
	struct pending_call *call, *chosen = NULL;

	/* Nothing says whose connection it is: the newest command's, or else a job's that is read.
	 */
	for_each_call (call, session)
		if (call->stage == RUNNING && call->sent && call->request.id && !call->cancelled &&
		    (!chosen ||
		     (chosen->tool->runs != RUNS_COMMANDS && call->tool->runs == RUNS_COMMANDS)))
			chosen = call;
	if (!chosen ||
	    !(chosen->question = question_ask(&session->client, &chosen->request, message,
	                                      json_incref(owned), on_side_answer, chosen)))
		return false;
	chosen->asker = handler;
	return true;
}

void calls_note(struct session *session, const char *note)
{
	struct pending_call *call;

	for_each_call (call, session)
		if (call->notes->len < MOST_NOTE_BYTES && !strstr(call->notes->str, note))
			g_string_append_printf(call->notes, "\n%s", note);
	if (session->calls->len == 0)
		session_note(session, "%s", note);
}
