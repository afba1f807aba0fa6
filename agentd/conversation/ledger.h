/* The tokens that each user's turns have spent. It is apart from the conversations, so that
 * deleting one refunds nothing. Any thread may use it, and several processes may share its folder.
 */
#pragma once

#include <sys/types.h>

#include "agentd/model/reply.h"

typedef struct Ledger Ledger;

/* Its file is opened when first needed. */
Ledger *ledger_new(const char *folder);
void ledger_free(Ledger *ledger);

struct turn {
	uid_t uid;
	const char *conversation;
	unsigned number;
	const char *model;
};

/* Fails if the user has spent `budget` tokens since midnight UTC, unless that is 0. */
bool ledger_allows(Ledger *ledger, uid_t uid, int64_t budget, GError **error);
/* After each request, so that conversations which run at once count against each other. */
bool ledger_add(Ledger *ledger, const struct turn *turn, const struct usage *usage, GError **error);
/* Tells the journal of a turn that has ended. */
void ledger_log_turn(const struct turn *turn, const struct usage *spent, const char *stop_reason);

/* An array of {uid, user, model, turns, input, cached, output}. Only of `*uid`, unless that is
 * null. */
json_t *ledger_today(Ledger *ledger, const uid_t *uid, GError **error);
bool ledger_prune(Ledger *ledger, int64_t keep_days, GError **error);
