/* What a monitor can ask of the keeper. */
#pragma once

#include "common/rpc.h"
#include "toolworker/host/keeper/mirror.h"

struct keeper {
	sd_event *loop;
	struct mirror mirror;
	GPtrArray *clients;
	bool ready;            /* the first checkpoint is complete */
	bool dismissed;        /* no more clients will come */
	sd_event_source *news; /* from inotify; on only while a jail has jobs running */
};

/* keeper.c. Between these two, the store is ours and the mirror is true. */
void keeper_begin(struct keeper *keeper);
void keeper_commit(struct keeper *keeper);
void keeper_end_if_idle(struct keeper *keeper);

/* Takes the socket. */
void client_add(struct keeper *keeper, int socket);
/* Answers the requests that waited for the first checkpoint. */
void clients_resume(struct keeper *keeper);
/* Tells of what background jobs did to guarded paths. Returns whether any jail has jobs. */
bool clients_check_jobs(struct keeper *keeper);
void clients_notify(const struct keeper *keeper, const char *method, const char *text);
