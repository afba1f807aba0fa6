/* What a jail will hold, worked out from the configuration before any jail is built. */
#pragma once

#include <sys/types.h>

#include "common/config.h"
#include "policy/secrets.h"

enum {
	PROXY_PORT = 3128 /* on the jail's loopback */
};

/* A file or folder of the host's that the jail sees. */
struct exposure {
	char *source; /* without links */
	char *target; /* the name that programs know it by */
	bool writable;
	int tree; /* while a jail is being built: a detached copy of its mounts */
};

typedef struct {
	bool namespaces; /* or else Landlock and seccomp alone */
	bool read_only;
	bool proxied;
	const char *const *hosts; /* network.allow */
	char *workspace;          /* without links */
	char *alias;              /* as the user named it */
	char *repository;         /* git's folder outside the workspace, if that has one there */
	uid_t owner;
	gid_t group;
	char *user;
	char *home; /* the host's name for it, so that toolchains find themselves */
	char *tasks_dir;
	GPtrArray *skill_folders; /* the user's own, which are exposed */
	GPtrArray *exposures;
	GPtrArray *private_paths; /* configuration, sockets, the log and the stores */
	GPtrArray *credentials;   /* patterns for absolute paths to hide */
	struct secrets secrets;
	GPtrArray *search_path;
	char **environment;
	char *git_identity; /* the text of a .gitconfig */
	int64_t max_processes, max_open_files, scratch_size;
	int64_t max_memory; /* 0 for no limit */
	const char *cgroup; /* with a limit: the parent of each jail's own */
} Plan;

/* Adds an exposure, unless it would reveal what is private. `what` names its origin in errors. */
bool plan_expose(Plan *plan, const char *what, const char *path, bool writable, GError **error);
/* The innermost exposure that holds the path, or null. */
const struct exposure *plan_exposure_of(const Plan *plan, const char *path);

/* A name for the workspace's own folders and files under the state folder. */
char *workspace_key(const char *workspace);
