/* One workspace's checkpoints, in SQLite. docs/formats.md describes the tables.
 * Once the store is open no operation fails: trouble ends the keeper, SQLite rolls back, and the
 * next keeper carries on from the last commit. */
#pragma once

#include <systemd/sd-id128.h>

#include "common/database.h"

/* Who has the first claim on the space. */
enum rank {
	RANK_GUARDED, /* kept whatever the limits are */
	RANK_SOURCE,
	RANK_HISTORY,
	RANK_REST,
};

typedef struct {
	Database *db;
	GMutex mutex; /* over all of this, while several threads read files */
	char *path;
	void (*give_up)(const char *why);

	int locks;
	int64_t keeper; /* our number, by which other keepers can tell whether we live */
	int64_t last_beat;

	sd_id128_t boot;
	bool in_haste;
	off_t written; /* how much of the file the disk has been told to write */

	int file;
	int64_t max_size, batch_size;
	int64_t size, disk_room; /* estimates; `size` is -1 until they are needed */
	int64_t unmeasured, uncommitted, unswept; /* bytes added since each was done */
	bool has_orphans;                         /* chunks of a file that then had no room */
	bool disk_is_full;                        /* a source was left out for that reason */
} Store;

/* `give_up` must not return. All the files that the store will ever need are open afterwards. */
Store *store_open(const char *path, int64_t max_size, void (*give_up)(const char *why),
                  GError **error);

/* Every use lies between these two, which exclude other keepers. Beginning fails if another keeper
 * has the store and has stopped working. */
bool store_begin(Store *store, GError **error);
void store_end(Store *store);
/* Before the process exits. */
void store_leave(Store *store);
/* Commits, and begins again without letting another keeper in. The second waits for the disk. */
void store_commit(Store *store);
void store_make_durable(Store *store);

/* If the store holds nothing that the workspace could not give again, nothing waits for the disk
 * until store_end(). Call store_settle() before adding anything else. */
void store_hasten(Store *store);
void store_settle(Store *store);

bool store_keeper_lives(const Store *store, int64_t keeper);

/* How many more bytes of this rank fit, within undo.max_size and on the disk. */
int64_t store_room(Store *store, enum rank rank);
/* Whether these bytes may be added now. It may commit first, unless they are guarded. */
bool store_reserve(Store *store, int64_t bytes, enum rank rank);
/* Whether old changesets should make way. */
bool store_is_nearly_full(Store *store);
/* Fails unless the disk has room to record what a call does. */
bool store_check_disk(Store *store, GError **error);
/* Removes the contents that nothing refers to. It may commit. */
void store_sweep(Store *store);

/* schema.c: makes the tables, or brings older ones up to date. */
bool store_set_up(Store *store, GError **error);
