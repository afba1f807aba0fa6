/* A jail while it is being built. build.c gives the order of the work. */
#pragma once

#include "toolworker/shared/jail.h"

/* In the jail, a folder that only the supervisor can enter. */
#define PRIVATE "/.private"
#define LAYERS PRIVATE "/layers"

/* One part of the jail's file system. */
struct mount {
	enum {
		MOUNT_BIND,
		MOUNT_SCRATCH, /* in memory */
		MOUNT_BARRIER, /* empty but for other mounts, and read-only */
		MOUNT_LINK,    /* no mount after all, but a link to its source */
		MOUNT_CACHE,   /* the host's files, under a layer that takes the writes */
	} kind;
	const char *source, *target;
	enum exposure_flags flags;
	int tree;    /* a detached copy of the source's mounts, or -1 */
	int overlay; /* of a cache, or -1 */
};

struct build {
	struct jail jail; /* as far as it is known */
	const Plan *plan;
	int proxy;     /* the socket to it; -1 without a network */
	GArray *doors; /* until the proxy has them: see enum door */
	int knocks;    /* an epoll of those and `proxy`; -1 without a network */

	uid_t uid;
	gid_t gid;
	pid_t holder;  /* of root's mapping, until it is reaped */
	char *scratch; /* under Landlock alone: the host folder that lasts as long as the jail */
	char *lasting_home; /* on the host; null with jail.home=fresh */
	char *layers;       /* likewise */
	int remembered;     /* the file of secrets, to append to */

	GArray *mounts;
	int ruleset;
	int mount_events;
	GPtrArray *masks;
	int undersides[2]; /* second views of the workspace and the home, which the jail cannot
	                      reach */
};

typedef bool build_phase(struct build *build, GError **error);

/* build.c */
build_phase grant_etc;
/* identity.c */
build_phase map_roots_files, become_owner, enter_namespaces;
/* Later than it is killed, since it may wait long for a processor to die on. */
void reap_holder(const struct build *build);
/* layers.c */
/* Removes from a layer that is not mounted whatever the user's cache has a later one of. */
void drop_outdated(const char *upper, const char *lower);
/* The last volatile mount has left marks in this work folder, which would stop the next. Removing
 * them waits for the disk, so that is done once the worker has started. */
void set_marks_aside(const char *cache, const char *work);
void remove_marks(const struct build *build);
void refresh_caches(const struct build *build);
/* loopback.c */
build_phase raise_loopback, open_doors, open_ssh_door;
/* For when `knocks` is readable. False once the proxy has gone. */
bool serve_proxy(struct build *build);
/* masks.c */
build_phase place_masks, restore_masks;
/* `request` is the worker's, with a NUL after it: see enum mask_request. */
bool take_mask_request(struct build *build, const char *request, size_t length, char *answer,
                       GError **error);
/* root.c */
build_phase list_mounts, copy_mounts, change_root, furnish_root, mount_proc, seal_root;
/* home.c */
build_phase open_home, make_scratch, set_environment;
void remove_scratch(const struct build *build);
/* supervisor.c: returns only in the worker */
build_phase fork_worker;
