/* What a jail will hold. The launcher works it out before any jail is built. */
#pragma once

#include <sys/types.h>

#include "common/config.h"
#include "common/json.h"
#include "policy/secrets.h"
#include "toolworker/shared/network.h"

/* Where a jail has the host's /etc. Its own /etc links to what everyone may read there. */
#define HOST_ETC "/.etc"

enum exposure_flags {
	EXPOSE_WRITABLE = 1 << 0,
	EXPOSE_OWN = 1 << 1,   /* where root owns the workspace, root's files here are the jail's */
	EXPOSE_FILES = 1 << 2, /* the file tools take absolute paths in it */
};

/* A file or folder of the host's that the jail sees. */
struct exposure {
	char *source; /* without links */
	char *target; /* the name that programs know it by */
	enum exposure_flags flags;
};

/* A mount over one path. These bytes also name the worker's requests for them. */
enum mask_kind {
	MASK_UNREADABLE = 'U',
	MASK_STAND_IN = 'S', /* a read-only file with other text */
	MASK_READ_ONLY = 'R',
};

struct mask {
	char *path;
	enum mask_kind kind;
	char *text; /* of a stand-in */
};

typedef struct {
	bool namespaces; /* or else Landlock and seccomp alone */
	bool read_only;
	struct network network;

	char *workspace; /* without links */
	char *alias;     /* as the user named it */
	uid_t owner;
	gid_t group;
	bool is_setgid;
	uid_t spare_id; /* of no user or group: the jail's, where root owns the workspace */

	char *top; /* of the repository if the workspace is below that, or else the workspace */
	char *repository;    /* git's folder outside the workspace, if that has one there */
	char *git_directory; /* with the workspace's HEAD and index; it need not exist */
	GPtrArray
		*dead_worktrees; /* the .git files that git knows of, and the host no longer has */
	bool signs_commits;      /* the user does, and the jail cannot */

	char *user;
	char *home;        /* the host's name for it, so that toolchains find themselves */
	char *real_home;   /* the same, with links resolved */
	char *state;       /* the folder for what lasts from jail to jail: see shared/home.h */
	char *named_homes; /* where the homes lie instead, if workspaces share them */
	bool keeps_home;
	json_t *home_files; /* the user's settings: text, or null for none, by path in the jail's
	                       home */
	json_t *etc_files;  /* bytes, by absolute path in the jail's own /etc */
	const char *tmp;
	char *tasks_dir;
	GPtrArray *skill_folders; /* the user's own, which are exposed */

	GPtrArray *exposures;
	GPtrArray *caches; /* of struct exposure: each is read through a layer that takes writes */
	GPtrArray
		*public_etc; /* the largest parts of /etc that everyone may read, relative to it */
	pthread_t surveyor;  /* fills that in */
	bool is_surveying;
	GPtrArray *private_paths; /* configuration, sockets, the log and the stores */
	GPtrArray *masks;         /* beyond those that the worker finds */
	struct secrets secrets;

	GPtrArray *named_files; /* by the user's settings: a company's certificates, and others */
	GPtrArray *search_path;
	char *shell, *git; /* `git` may be null */
	char **environment;

	GPtrArray *left_out;       /* a sentence for each thing of the user's that the jail lacks */
	json_t *notes_by_word;     /* for the result of a command that has the word */
	char **withheld_variables; /* the names of the user's that the jail lacks */

	int64_t max_processes, max_open_files, scratch_size;
	int64_t max_memory; /* 0 for no limit */
	const char *cgroup; /* with a limit: the parent of each jail's own */
} Plan;

/* The innermost exposure that holds the path, or null. */
const struct exposure *plan_exposure_of(const Plan *plan, const char *path);
/* Whether it is in the workspace, or wherever else a tool can write to the host. */
bool plan_lets_tools_write(const Plan *plan, const char *path);
/* Whether the folder holds any such place. */
bool plan_has_work_in(const Plan *plan, const char *folder);
/* The outermost folder above the workspace that would take writes and lose them, and so is made
 * read-only. Null if there is none. */
char *plan_barrier(const Plan *plan);

/* A name for the workspace's own folders and files under the state folder. */
char *workspace_key(const char *workspace);
