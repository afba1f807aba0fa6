/* A jail while it is being built. build.c gives the order of the work. */
#pragma once

#include "toolworker/shared/jail.h"

struct build {
	Plan *plan;
	int monitor; /* the worker's socket */
	int proxy;   /* which waits there for a listening socket; -1 if there is none */
	int link;    /* between the supervisor and the worker */

	uid_t uid;
	gid_t gid;
	char *scratch; /* under Landlock alone: the host folder that holds the next two */
	char *tmp, *home;
	char **environment;

	int workspace, tasks, cgroup, ruleset;
	int mount_events;
	GArray *masks; /* of struct mask */
	int underside; /* a second view of the workspace, which nothing in the jail can reach */
};

typedef bool build_phase(struct build *build, GError **error);

/* identity.c */
build_phase map_roots_files, become_owner, enter_namespaces;
/* loopback.c */
build_phase raise_loopback, listen_for_proxy;
/* masks.c */
build_phase place_masks, restore_masks;
/* `request` is the worker's: see enum mask_request. */
bool take_mask_request(struct build *build, const char *request, GError **error);
/* root.c */
build_phase copy_mounts, change_root, furnish_root, mount_proc, seal_root;
/* scratch.c */
build_phase make_scratch, furnish_home;
void remove_scratch(const struct build *build);
/* supervisor.c: returns only in the worker */
build_phase fork_worker;
