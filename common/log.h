/* What a daemon tells its operator. Under systemd each event is a journal entry with a priority and
 * a MESSAGE_ID, which docs/operations.md lists; elsewhere it is a line on stderr. */
#pragma once

#include <sys/types.h>

#include "common/json.h"

#define JOURNAL_SOCKET "/run/systemd/journal/socket"

enum event {
	EVENT_CANNOT_START,
	EVENT_AUDIT_FAILED,
	EVENT_RELOAD_FAILED,
	EVENT_PROCESS_KILLED,
	EVENT_KEY_REJECTED,
	EVENT_USER_REFUSED,
	EVENT_BUDGET_SPENT,
	EVENT_DOUBTFUL_SETTING,
	EVENT_RELOADED,
	EVENT_RETIRING,
	EVENT_PRUNED,
	EVENT_TURN,
};

/* Call it first. The processes that are forked afterwards share one rate limit. */
void log_open(void);
/* For a daemon whose stderr is its only client's terminal: what that client is told is left out. */
void log_set_private(void);
/* For a process that is about to give up making sockets. */
void log_connect(void);
/* For a child that must have no say in the others' rate limit. */
void log_detach(void);
bool stderr_is_journal(void);

void log_event(enum event event, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* Each user has a rate limit of their own. `fields`, unless null, is taken over, and a member
 * `name` becomes the journal's AGENTD_NAME. */
void log_user_event(enum event event, uid_t uid, json_t *fields, const char *format, ...)
	G_GNUC_PRINTF(4, 5);
