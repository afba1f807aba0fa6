/* Who a uid is, and what the access.* settings let them do. */
#pragma once

#include <sys/types.h>

#include "common/config.h"

struct person {
	uid_t uid;
	char name[64];
	bool may_use;
	bool may_audit; /* other people's calls */
	bool is_owner;  /* root, or the toolworker's own user: may stop other people's */
	bool is_agentd;
};

/* Fails if access.* names a user or a group that does not exist. */
bool access_check_names(const Config *config, GError **error);

/* Reads the user database, so it is not for a confined process... */
struct person person_look_up(const Config *config, uid_t uid);
/* ...which asks the launcher instead, whose child answers. */
bool person_ask(int launcher, uid_t uid, struct person *person, GError **error);
