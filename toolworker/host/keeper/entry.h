/* What the keeper knows of one path. Paths are relative to the workspace, which is "". Those in a
 * repository outside it are absolute. */
#pragma once

#include <sys/stat.h>

#include "toolworker/host/keeper/store.h"

/* Why a file's bytes, or all that a folder holds, are not in the store. These are stored. */
enum skip {
	SKIP_NONE,
	SKIP_LARGE,
	SKIP_SECRET,
	SKIP_FULL,
	SKIP_UNREADABLE,
	SKIP_IGNORED, /* this and the next: with undo off, and in format 1 */
	SKIP_GIT,
	SKIP_CROWDED,
	SKIP_MOVED_IN, /* of a path that did not exist: what came to it was not new */
	SKIP_REBUILDABLE,
	SKIP_COUNT,
};

/* Why the index has a path. These are stored. */
enum role {
	ROLE_TRACKED = 1 << 0, /* undo restores it */
	ROLE_GUARDED = 1 << 1,
	ROLE_REF = 1 << 2,     /* it names commits, which tell the guards what the user had */
	ROLE_IGNORED = 1 << 3, /* it is or lies in a folder that git ignores */
};

/* Some file systems' clocks tick so slowly that a second change could get the same time. */
#define COARSEST_TICK_NS INT64_C(20000000)

/* All that undo restores. */
struct state {
	mode_t mode;     /* of a file, a link or a folder; 0 for anything else, or nothing */
	int64_t content; /* in the store; 0 for a folder, or if it was skipped */
	enum skip skip;
};

struct entry {
	struct state state;
	unsigned roles;
	int git_depth; /* 1 for a git directory, 2 for what that holds, and so on; or else 0 */
	int64_t inode;
	int64_t born; /* 0 if the file system does not say */
	int64_t size, mtime;
	int64_t ctime; /* 0 if it cannot be trusted to show the next change */
	/* These are not stored. */
	bool is_linked;   /* it has other names */
	bool is_open;     /* a process has it open for writing, or mapped so */
	bool may_be_open; /* the kernel would not say */
};

/* The mode is 0, with the cause in errno, if there is no file, link or folder of that name. */
struct entry entry_stat(int folder, const char *name);
/* Whether both seem to be one file with the same bytes. */
bool entry_same_file(const struct entry *a, const struct entry *b);
/* A number that follows it through renames, and that no later file gets; 0 if there is none. */
int64_t entry_id(const struct entry *entry);

/* Zeroed if the path is not known. */
struct entry entry_load(Store *store, const char *path);
/* An entry without a mode removes the path. */
void entry_save(Store *store, const char *path, const struct entry *entry);
/* The known paths below a folder, sorted. */
GPtrArray *entries_below(Store *store, const char *folder);

/* A skipped file equals nothing, since nothing is known of its bytes. */
bool state_equal(struct state a, struct state b);
/* Completes "Undo does not track it: ". */
const char *skip_reason(enum skip skip);
/* Whether the user would expect it to be tracked, and should hear that it is not. */
bool skip_is_a_loss(enum skip skip);

/* The folder that holds the path, and its name there. */
char *path_parent(const char *path);
const char *path_name(const char *path);
char *path_join(const char *folder, const char *name);
/* A sorted set of paths, in which a folder comes before what it holds. It owns its keys. */
GTree *path_set_new(void);
GTree *path_map_new(GDestroyNotify free_value);
void path_set_add(GTree *set, const char *path);

#define for_each_node(node, tree) \
	for (GTreeNode *node = g_tree_node_first(tree); node; node = g_tree_node_next(node))
