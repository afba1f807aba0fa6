#include "agentd/conversation/ask.h"

#include "agentd/conversation/compaction.h"
#include "agentd/conversation/tidy.h"

enum {
	SUSPECT_LIMIT = 8 /* images that are left out one at a time */
};

static Reply *ask_with(Conversation *conversation, json_t *messages, GError **error)
{
	const json_t *system_prompt = conversation->history->system_prompt;
	const struct request request = {
		.system = json_get_text(system_prompt, "system"),
		.tools = json_object_get(system_prompt, "tools"),
		.messages = messages,
	};

	return conversation_ask(conversation, &request, error);
}

static bool blames_a_block(const GError *why)
{
	return g_error_matches(why, MODEL_ERROR, MODEL_BAD_IMAGE) ||
	       g_error_matches(why, MODEL_ERROR, MODEL_BAD_THINKING);
}

static void propose(json_t *omissions, size_t first_image, size_t images, bool thinking)
{
	json_array_append_new(omissions, json_pack("{s:s, s:I, s:I, s:b}", "kind", "plain",
	                                           "first_image", (json_int_t)first_image, "images",
	                                           (json_int_t)images, "thinking", thinking));
}

/* As `plain` entries, the least loss first. The API has taken the images of earlier messages. */
static json_t *omissions_to_try(const json_t *messages, const GError *why)
{
	json_t *omissions = json_array(), *message;
	size_t i, all = 0, fresh = 0;

	json_array_foreach (messages, i, message)
		all += fresh = count_images(message);
	if (why->code == MODEL_BAD_THINKING) {
		propose(omissions, 0, 0, true);
	} else if (strstr(why->message, "many")) { /* then it is the old ones that should go */
		propose(omissions, 0, all - fresh, true);
	} else {
		for (i = 0; fresh > 1 && i < MIN(fresh, SUSPECT_LIMIT); i++)
			propose(omissions, all - fresh + i, 1, false);
		propose(omissions, all - fresh, fresh, false);
	}
	propose(omissions, 0, all, true);
	return omissions;
}

static void announce(struct caller *caller, const json_t *omission, const GError *why)
{
	json_int_t images = json_get_integer(omission, "images");
	bool thinking = json_is_true(json_object_get(omission, "thinking"));

	caller_notice(caller, "Going on without %s%s%s: %s",
	              images > 1 ? "some images"
	              : images   ? "an image"
	                         : "",
	              images && thinking ? " and " : "", thinking ? "the thinking so far" : "",
	              why->message);
}

/* An omission is stored only once it has worked, so that a wrong guess loses nothing. */
static Reply *ask_with_less(Conversation *conversation, const GError *why, GError **error)
{
	History *history = conversation->history;
	json_auto_t *omissions = omissions_to_try(history->messages, why);
	json_auto_t *tried = json_pack("[O]", history->messages);
	json_t *omission;
	size_t i;

	json_array_foreach (omissions, i, omission) {
		json_auto_t *messages = tidy_plain(history->messages, omission);
		g_autoptr(GError) again = NULL;

		if (json_equal(messages, json_array_get(tried, json_array_size(tried) - 1)))
			continue;
		json_array_append(tried, messages);

		g_autoptr(Reply) reply = ask_with(conversation, messages, &again);

		if (reply) {
			announce(conversation->caller, omission, why);
			return history_add(history, json_incref(omission), error)
			               ? g_steal_pointer(&reply)
			               : NULL;
		}
		if (!blames_a_block(again)) {
			g_propagate_error(error, g_steal_pointer(&again));
			return NULL;
		}
	}
	g_propagate_error(error, g_error_copy(why));
	return NULL;
}

Reply *ask_for_reply(Conversation *conversation, GError **error)
{
	for (int summaries = 0;; summaries++) {
		g_autoptr(GError) why = NULL;
		Reply *reply = ask_with(conversation, conversation->history->messages, &why);

		if (blames_a_block(why)) {
			g_autoptr(GError) first = g_steal_pointer(&why);

			reply = ask_with_less(conversation, first, &why);
		}
		if (reply)
			return reply;
		if (!g_error_matches(why, MODEL_ERROR, MODEL_TOO_LONG) || summaries == 2) {
			g_propagate_error(error, g_steal_pointer(&why));
			return NULL;
		}
		if (!compact(conversation, summaries ? LAST_RESORT : DURING_TURN, NULL, error))
			return NULL;
	}
}
