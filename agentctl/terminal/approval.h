/* Asks the person at the terminal whether a call may run. */
#pragma once

#include <stdbool.h>

enum answer {
	ANSWER_NONE, /* there is nobody to ask, or they pressed Ctrl-C */
	ANSWER_NO,
	ANSWER_ONCE,
	ANSWER_ALWAYS,
};

bool approval_possible(void);
/* Shows all of `call`, however long. `rule` and `reason` may be null. */
enum answer approval_ask(const char *call, const char *rule, const char *reason, bool offer_always);
