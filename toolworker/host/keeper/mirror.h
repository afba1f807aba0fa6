/* The store's picture of the workspace, and keeping it true. */
#pragma once

#include "toolworker/host/keeper/entry.h"
#include "toolworker/host/keeper/watch.h"
#include "toolworker/shared/settings.h"

/* A difference that was just found. */
struct finding {
	char *path;
	struct entry old, new;
};

struct mirror {
	const Settings *settings;
	Store *store;
	Watch *watch;
	int top;
	bool remote; /* other machines can change it, and stamp its files by their clocks */
	bool undo;   /* or else only guarded paths are followed */
	int64_t max_file_size, max_size, max_files;

	/* While a call or a job runs, changes are a tool's, and no folder's cover changes. */
	bool tools_are_running;
	bool call_is_running;
	/* In a look for the guards' sake, an edit waits, or each state of a job's log would be
	 * kept. */
	bool glancing;
	GTree *put_off;
	GArray *findings;
	GTree *unsettled;          /* folders whose cover should change */
	GTree *unread;             /* files to read; the value says whether undo covers one */
	GTree *link_targets;       /* which are hidden because a secret is a link to them */
	GHashTable *shared_inodes; /* of changed files that have other names */
	GHashTable *departed;      /* the inodes that have just left a covered path */
	int64_t last_look;
	int64_t files;      /* roughly how many there are */
	int64_t room;       /* in the store; -1 until it is needed */
	int64_t bytes_read; /* since the store was last pruned */

	unsigned gaps;                     /* a bit for each that the user should hear of */
	char *gap_paths[-GAP_CROWDED + 1]; /* where each was first met */
	GPtrArray *notices;                /* other news for the user */
};

#define GAP_BIT(gap) (1u << -(gap))

/* A sorted set of paths, in which a folder comes before what it holds. It owns its keys. */
GTree *path_set_new(void);

void mirror_init(struct mirror *mirror, const Settings *settings, Store *store, int top);
/* Catches up with the workspace. What calls changed goes to the journal, unless a guard puts it
 * back. False if files were left unread at the deadline. */
bool mirror_update(struct mirror *mirror, int64_t deadline);

/* How the path is now, with a file's bytes put in the store. A folder's content is left 0. */
struct entry mirror_look(struct mirror *mirror, const char *path);
/* Saves the entry, and adds a finding if it is a tool's change. */
void mirror_record(struct mirror *mirror, const char *path, const struct entry *old,
                   const struct entry *new);
void mirror_note_gap(struct mirror *mirror, enum gap gap, const char *path);
void mirror_notice(struct mirror *mirror, const char *format, ...) G_GNUC_PRINTF(2, 3);
