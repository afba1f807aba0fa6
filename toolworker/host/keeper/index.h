/* The index: what the store knows of each path, and keeping that true. One look at the workspace is
 * index_scan(), then the guards' review, then index_read(). */
#pragma once

#include "toolworker/host/keeper/changes.h"
#include "toolworker/host/keeper/watch.h"
#include "toolworker/shared/settings.h"

/* A path as the index has it, and as it is now. */
struct finding {
	char *path;
	struct entry old, new;
};

/* An open changeset of any keeper's. */
struct running {
	int64_t changeset;
	char *file;     /* for a file tool: all that it can change */
	bool is_call;   /* or else background jobs */
	bool early;     /* it began before the index was complete */
	bool abandoned; /* its keeper has died */
};

struct index {
	const Settings *settings;
	Store *store;
	Watch *watch;
	int top, repository;  /* the second is -1 unless there is one outside the workspace */
	const char **markers; /* of folders that can be rebuilt */
	bool remote; /* other machines can change it, and stamp its files by their clocks */
	bool undo;   /* or else only what guards need is followed */
	unsigned threads;
	mode_t umask;

	/* Of the look in hand. */
	void (*on_folder)(void); /* optional; it may end the process */
	GArray *running;
	bool tools_are_running; /* then a change may be a tool's, and tracking stays as it is */
	bool guards_only;       /* then an edit waits, or each state of a job's log would be kept */
	GTree *for_guards;      /* findings to review, by path; the new side is yet to be read */
	GHashTable *departed;   /* findings, by the inode that has left their path */
	GHashTable *linked;     /* the entries of changed files that have other names, by inode */
	GTree *new_repositories; /* old folders that have become git directories */
	GPtrArray *discarded;    /* drafts, to remove once the store has committed their bytes */

	/* From one look to the next. */
	GTree *unread;       /* read.c's */
	GTree *postponed;    /* paths for the next whole look */
	GTree *unsettled;    /* folders whose tracking should change */
	GTree *link_targets; /* which are hidden because a secret is a link to them */
	struct {
		struct entry file;
		GHashTable *folders;
	} listed;               /* by the git index that was last read */
	int64_t this_look;      /* when it began, by the clock that stamps files */
	int64_t last_look;      /* likewise, of the last whole one outside any call */
	int64_t room_when_full; /* in the store, when a file last had none; or INT64_MAX */
	int64_t files;          /* roughly how many there are */

	char *first_skipped[SKIP_COUNT]; /* for each kind of loss, where it was first met */
	bool outside_moved;              /* a ref has, in the repository outside the workspace */
	GPtrArray *notices;              /* whatever else the user should hear */
};

/* index.c */
void index_init(struct index *index, const Settings *settings, Store *store, int top,
                int repository);
/* Saves the entry, and then does what index_note() does. */
void index_record(struct index *index, const struct finding *found);
/* If it is a change that undo tracks, gives it to the calls that may have made it. */
void index_note(struct index *index, const struct finding *found);
/* Gives a guard's repair to the changesets that may have caused it. */
void index_note_repair(struct index *index, const struct change *change);
bool index_has_calls(const struct index *index);
/* The running file tool that is to write this path, or one below it; or null. */
const struct running *index_claimant(const struct index *index, const char *path);
void index_note_skip(struct index *index, enum skip skip, const char *path);
void index_notice(struct index *index, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Opens a folder, or the one that holds a path, through no link. */
int index_open(const struct index *index, const char *folder);
int index_open_parent(const struct index *index, const char *path);

struct finding *finding_new(const char *path, const struct entry *old, const struct entry *new);
void finding_free(void *finding);

/* scan.c. Compares what may have changed with the index. Folders and deletions are recorded at
 * once, and files are left to be read. `urgent`, if not null, is read whatever the deadline. */
void index_scan(struct index *index, const char *urgent);

/* read.c */
GTree *unread_new(void);
void index_read_later(struct index *index, const char *path, const struct entry *seen, bool urgent);
/* False if files were left unread at the deadline. */
bool index_read(struct index *index, int64_t deadline);
/* How the path is now, with a file's bytes put in the store. Its roles are those of `like`. */
struct entry index_look(struct index *index, const char *path, const struct entry *like);
/* The same for a file that has left that path for another name. */
struct entry index_look_at(struct index *index, int folder, const char *name, const char *path,
                           const struct entry *like);
