/* Asks the person at the terminal whether a call may run, or a plan be carried out. */
#pragma once

#include "common/json.h"

enum answer {
	ANSWER_NONE, /* there is nobody to ask, or they pressed Ctrl-C */
	ANSWER_NO,
	ANSWER_ONCE,
	ANSWER_ALWAYS, /* in this conversation */
	ANSWER_FOR_GOOD,
};

bool approval_possible(void);
/* Shows all of `call`, however long. `rule` and `reason` may be null. If `why_not` is not null,
 * there is a conversation: "always" is offered, and it gets any words that follow a "no". */
enum answer approval_ask(const char *call, const char *rule, const char *reason, char **why_not);
enum answer approval_ask_about_plan(char **why_not);
/* `put_back` is what guards did. */
enum answer approval_ask_to_keep(const char *put_back);
/* For a request whose `_meta` has META_NETWORK. */
enum answer approval_ask_about_network(const json_t *params);
