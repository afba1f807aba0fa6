#include "agentd/conversation/loop.h"

#include "agentd/conversation/ask.h"
#include "agentd/conversation/calls.h"
#include "agentd/conversation/compaction.h"
#include "agentd/conversation/planning.h"
#include "agentd/conversation/prompt.h"
#include "agentd/conversation/system_prompt.h"
#include "common/text.h"

static bool begin_turn(Conversation *conversation, json_t *prompt, GError **error)
{
	History *history = conversation->history;
	g_autofree char *title = prompt_title(prompt);

	return toolbox_revive(conversation->toolbox, error) &&
	       model_look_up(conversation->model, error) &&
	       (history->system_prompt || system_prompt_add(conversation, error)) &&
	       record_entitle(history->record, title, error) &&
	       history_add(history, json_pack("{s:s, s:O}", "kind", "prompt", "content", prompt),
	                   error);
}

static bool within_budget(Conversation *conversation, int64_t steps)
{
	const Config *config = conversation->settings->config;
	const struct usage *spent = &conversation->spent;
	const struct {
		const char *key;
		int64_t used, limit;
	} budgets[] = {
		{ "agent.max_steps", steps, config->agent.max_steps },
		{ "agent.max_turn_tokens", spent->input - spent->cached + spent->output,
		  config->agent.max_turn_tokens },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(budgets); i++) {
		if (budgets[i].used < budgets[i].limit)
			continue;
		caller_notice(conversation->caller,
		              "This turn has reached %s, which is %" PRId64
		              ". A new prompt goes on.",
		              budgets[i].key, budgets[i].limit);
		return false;
	}
	return true;
}

static bool take_steering(Conversation *conversation, GError **error)
{
	struct caller *caller = conversation->caller;

	for (json_t *said; (said = json_array_get(caller->steering, 0));
	     caller_settle_steering(caller, true))
		if (!history_add(conversation->history,
		                 json_pack("{s:s, s:O, s:b}", "kind", "note", "content",
		                           json_object_get(said, "content"), "steering", true),
		                 error))
			return false;
	return true;
}

/* All that the model should have before it is asked. */
static bool prepare_step(Conversation *conversation, GError **error)
{
	return (!compaction_is_due(conversation) ||
	        compact(conversation, DURING_TURN, NULL, error)) &&
	       planning_inform(conversation, error) && take_steering(conversation, error);
}

static bool keep(Conversation *conversation, const Reply *reply, GError **error)
{
	History *history = conversation->history;
	json_int_t tokens = reply->usage.input ? reply->usage.input + reply->usage.output : 0;

	if (reply->stop != STOP_OTHER &&
	    !history_reply(history, reply->content, reply->stop == STOP_CALLS, tokens, error))
		return false;
	caller_update(conversation->caller, "usage_update",
	              json_pack("{s:I, s:I}", "used", history->tokens, "size",
	                        (json_int_t)model_profile(conversation->model)->window));
	return true;
}

/* After calls, a model may well have nothing to add. */
static bool check_answer(Conversation *conversation, const Reply *reply, int64_t steps,
                         GError **error)
{
	g_autofree char *words = blocks_text(reply->content, "text");

	if (!text_is_blank(words))
		return true;
	if (steps == 0)
		return failure(
			error,
			"the model's reply was empty; a local server does that when its context is too small");
	caller_notice(conversation->caller, "The model ended its turn without an answer.");
	return true;
}

/* After a reply that calls nothing. */
static const char *end_turn(Conversation *conversation, const Reply *reply, int64_t steps,
                            GError **error)
{
	History *history = conversation->history;

	switch (reply->stop) {
	case STOP_CUT_OFF:
		if (!history_note(history,
		                  "Your last reply was cut off at its token limit, and none of its "
		                  "calls was run. Do the work in smaller pieces.",
		                  error))
			return NULL;
		return "max_tokens";
	case STOP_REFUSED:
		if (reply->stop_detail)
			caller_notice(conversation->caller, "The model refused: %s",
			              reply->stop_detail);
		if (!history_retract(history, 1, error))
			return NULL;
		return "refusal";
	case STOP_OTHER:
		failure(error, "the model stopped early, and its reply was dropped: %s",
		        reply->stop_detail);
		return NULL;
	default:
		return check_answer(conversation, reply, steps, error) ? "end_turn" : NULL;
	}
}

/* After the model has answered: the user may have said more, or may accept its plan. */
static bool user_wants_more(Conversation *conversation)
{
	const json_t *steering = conversation->caller->steering;
	bool accepted = json_array_size(steering) == 0 && planning_seek_acceptance(conversation);

	return accepted || json_array_size(steering) > 0; /* a refusal may come with a reason */
}

static const char *take_steps(Conversation *conversation, GError **error)
{
	const History *history = conversation->history;

	for (int64_t steps = 0; !conversation->caller->halt; steps++) {
		if (!within_budget(conversation, steps))
			return "max_turn_requests";

		g_autoptr(Reply) reply = prepare_step(conversation, error)
		                                 ? ask_for_reply(conversation, error)
		                                 : NULL;

		if (!reply || !keep(conversation, reply, error))
			return NULL;
		if (json_object_size(history->unanswered) > 0 || reply->stop == STOP_PAUSED) {
			if (!calls_run(conversation, error))
				return NULL;
			continue;
		}

		const char *reason = end_turn(conversation, reply, steps, error);

		if (!text_equal(reason, "end_turn") || !user_wants_more(conversation))
			return reason;
	}
	return NULL;
}

const char *loop_run(Conversation *conversation, json_t *prompt, GError **error)
{
	if (conversation->caller->halt)
		return "cancelled";
	if (!conversation_may_spend(conversation, error) ||
	    !begin_turn(conversation, prompt, error))
		return NULL;

	const char *reason = take_steps(conversation, error);
	struct turn turn = conversation_turn(conversation);

	ledger_log_turn(&turn, &conversation->spent,
	                reason ?: (conversation->caller->halt ? "cancelled" : "error"));
	if (reason || !conversation->caller->halt)
		return reason;
	/* Without this, the model would take the prompt up again along with the next one. */
	g_clear_error(error);
	return history_note(conversation->history, "This turn was stopped before it was done.",
	                    error)
	               ? "cancelled"
	               : NULL;
}
