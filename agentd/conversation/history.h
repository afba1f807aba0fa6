/* What was said in a conversation: a log that only grows, and the messages that follow from it.
 * An entry is stored before it takes effect, so a crash at any moment leaves a log that can be
 * continued. Each is an object with a `kind`:
 *
 *   briefing    {system, tools}    what the model is told before the messages
 *   prompt      {content}          from the user; it begins a turn
 *   note        {content}          to the model, from agentd or the client; with `steering`, in the
 *                                  user's own words; with `planning`, about plan mode
 *   reply       {content, tokens}  from the model, with the conversation's size by its count
 *   result      {content, _meta}   of one call
 *   summary     {content}          stands for all that went before
 *   plain       {}                 images and thinking so far are no longer sent; `first_image`,
 *                                  `images` (a count) and `thinking` (false) narrow that
 *   retraction  {}                 the last prompt, and all after it, no longer
 * count
 *
 * The system prompt and a note may have `folders`: those whose instructions they hold. */
#pragma once

#include "agentd/blocks.h"
#include "agentd/conversation/store.h"

/* Others only read these. */
typedef struct {
	Record *record;
	json_t *entries; /* those that count */
	size_t bytes;    /* that all entries have taken in memory */
	unsigned turns;
	GHashTable *call_ids;

	json_t *system_prompt; /* null before the first prompt */
	json_t *messages;      /* a new array whenever it changes other than at its end */
	json_t *unanswered;    /* the calls that have no result yet, by id */
	json_t *folders;       /* whose instructions are among the messages, as keys */
	bool planning;         /* as far as the model has been told */
	json_int_t tokens;     /* in the next request, roughly */
} History;

/* Takes `record`, even when it fails. */
History *history_open(Record *record, GError **error);
void history_free(History *history);

/* Takes `entry`. Before anything but a result, unanswered calls are marked as interrupted. */
bool history_add(History *history, json_t *entry, GError **error);
bool history_note(History *history, const char *text, GError **error);
/* Leaves out what no API would take back, and the calls too unless `with_calls`. */
bool history_reply(History *history, const json_t *content, bool with_calls, json_int_t tokens,
                   GError **error);
/* Withdraws that many of the latest prompts, with all that followed them. */
bool history_retract(History *history, size_t prompts, GError **error);
/* `result` is as MCP gives it. */
bool history_result(History *history, const char *id, const json_t *result, GError **error);

bool entry_is(const json_t *entry, const char *kind);
/* The prompts that count, as an array of {turn, text}, oldest first. */
json_t *history_prompts(const History *history);
/* The content of the latest prompt, or null. */
json_t *history_last_prompt(const History *history);

/* A result as MCP would give it, for a call that the toolworker did not answer. */
json_t *failed_result(const char *outcome, const char *format, ...) G_GNUC_PRINTF(2, 3);
json_t *interrupted_result(const char *why);
