/* A model's reply, as a provider puts it together from a stream. */
#pragma once

#include "agentd/blocks.h"
#include "agentd/caller.h"

/* The domain of the failures that something can be done about. */
#define MODEL_ERROR g_quark_from_static_string("agentd-model")
#define model_failure(error, code, ...) \
	(g_set_error(error, MODEL_ERROR, code, __VA_ARGS__), failed())

enum model_code {
	MODEL_TRANSIENT, /* the same request may work later */
	MODEL_TOO_LONG,
	MODEL_BAD_IMAGE,
	MODEL_BAD_THINKING,
	MODEL_REJECTED,
};

enum stop {
	STOP_UNFINISHED,
	STOP_DONE,
	STOP_CALLS,
	STOP_PAUSED,
	STOP_CUT_OFF,
	STOP_CONTEXT_FULL,
	STOP_REFUSED,
	STOP_OTHER,
};

struct usage {
	json_int_t input;
	json_int_t cached; /* a part of the input */
	json_int_t output;
};

/* A block that is still arriving. */
struct draft {
	json_t *block;
	json_int_t index; /* the provider's number for it */
	GString *pieces;  /* of its text, or of its arguments */
};

typedef struct {
	struct caller *audience; /* hears words and thoughts as they come; may be null */
	GPtrArray *drafts;
	json_t *counters; /* the provider's own usage object, so far */
	bool spoke;       /* words have been shown that are not in a draft yet */
	bool ended;       /* the stream said so */

	json_t *content; /* set by reply_finish() */
	enum stop stop;
	char *stop_detail;
	struct usage usage;
} Reply;

Reply *reply_new(struct caller *audience);
void reply_free(Reply *reply);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Reply, reply_free)

/* Takes `block`. */
struct draft *reply_begin(Reply *reply, json_t *block, json_int_t index, GError **error);
/* The latest draft with this index, or null. */
struct draft *reply_find(const Reply *reply, json_int_t index);
/* `piece` may be null, or not a string. */
void reply_extend(Reply *reply, struct draft *draft, const json_t *piece);
/* For a dialect with one reason for both: STOP_DONE becomes STOP_CALLS if there are calls. */
void reply_notice_calls(Reply *reply);
/* Adds to the totals so far. */
void reply_count(Reply *reply, const json_t *counters);
/* A counter from `object`, kept within reason. */
json_int_t reply_counter(const json_t *object, const char *name);
void reply_finish(Reply *reply);

/* A JSON object from a model, or null. One nested so deeply that it could not be read back from
 * inside a message of ours is refused too. */
json_t *parse_object(const GString *text);
