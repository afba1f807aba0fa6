/* A tool call's way through the monitor. calls.c lists its stages. */
#pragma once

#include "toolworker/host/monitor/question.h"
#include "toolworker/host/monitor/session.h"

/* From the client. */
void calls_begin(void *owner, json_t *id, json_t *params);
void calls_begin_exec(void *owner, json_t *id, json_t *params);
void calls_cancel(void *owner, json_t *params);

/* A call of the monitor's own, to a tool that is in no catalogue and runs a `command`. Takes
 * `arguments`. The handler is called once, perhaps before this returns, and must begin or end no
 * call. */
typedef void result_handler(void *context, json_t *result, const char *notes);
void calls_begin_own(struct session *session, const struct tool *tool, json_t *arguments,
                     result_handler *handler, void *context);
/* Lets those go on that waited for an MCP server's list of tools, or for a jail to end. */
void calls_resume(struct session *session);

/* From the worker. */
void calls_take_progress(void *link, json_t *params);
/* A command has ended, and its result is on the way. */
void calls_take_ran(void *link, json_t *params);
/* A call has left processes running, or the last of those has ended. */
void calls_take_job(void *link, json_t *params);
/* Once a jail that was rejected has ended. */
void calls_lose_jail(struct link *jail);

/* From the keeper. */
void calls_take_checkpoint_progress(void *link, json_t *params);
/* For a new keeper: the names of the calls that began under the last one. */
json_t *calls_with_steps(struct session *session);

/* Asks in the name of a running call, which then waits for the answer even if its command does not.
 * Takes over `meta`. False if there is nobody to ask; otherwise the handler is called once, with
 * the session. */
bool calls_ask(struct session *session, const char *message, json_t *meta, answer_handler *handler);
/* Adds a line for the model to each call in flight, or else the next, unless that has it or has
 * many. */
void calls_note(struct session *session, const char *note);

/* Arrays of {id, tool, subject, age_ms}. */
json_t *calls_describe(struct session *session);
json_t *calls_describe_jobs(struct session *session);
/* Gives "call" or "job"; null if nothing has that label. */
const char *calls_stop(struct session *session, const char *label, const char *reason);

void calls_cancel_all(struct session *session, const char *reason);
/* Ends the calls that wait for a person. */
void calls_abandon_questions(struct session *session, const char *reason);
/* Ends them all in the log, without waiting for the worker. */
void calls_write_off(struct session *session);
