/* What a monitor can ask of the keeper. */
#pragma once

#include "common/rpc.h"
#include "toolworker/host/keeper/index.h"

struct keeper {
	sd_event *loop;
	struct index index;
	GPtrArray *clients;
	bool ready;     /* the first checkpoint is complete */
	bool dismissed; /* no more clients will come */
	sd_event_source *first_checkpoint;
	int64_t reads_from; /* until then, that only scans */
	bool is_slow;       /* it has taken more than one slice */
	/* Each is on only while a jail has jobs running; the second if inotify cannot be had. */
	sd_event_source *events, *polling;
	sd_event_source *quiet; /* ends a step of each call that has them */
	int64_t step_ends_by;   /* even if it is never quiet; 0 while nothing has happened */
};

/* keeper.c. Between these two the store is ours, and the index is true: of all, once the keeper is
 * ready, and before that of `urgent`. Beginning fails as store_begin() does. */
bool keeper_begin(struct keeper *keeper, const char *urgent, GError **error);
void keeper_commit(struct keeper *keeper);
/* Someone is waiting for the first checkpoint. */
void keeper_hurry(struct keeper *keeper);
void keeper_end_if_idle(struct keeper *keeper);

/* Takes the socket. */
void client_add(struct keeper *keeper, int socket);
/* Whether all have hung up, with nothing running, though the loop may not have heard yet. */
bool clients_have_left(const struct keeper *keeper);
/* Answers the requests that waited for the first checkpoint. */
void clients_resume(struct keeper *keeper);
/* Keeps a changeset open for each jail that has jobs and no call. Returns whether any has jobs, or
 * a call that is cut into steps. */
bool clients_follow_jobs(struct keeper *keeper);
/* Whether any runs a call that is cut into steps; and ending those steps. */
bool clients_take_steps(const struct keeper *keeper);
void clients_cut_steps(struct keeper *keeper);
/* Sends what must wait until the store has committed. */
void clients_flush(struct keeper *keeper);
void clients_notify(const struct keeper *keeper, const char *method, const char *text);
/* Has one of them audit it, and tell its user. */
void clients_report_doubt(const struct keeper *keeper, const char *paths);
