/* The steps of building a jail. jail.c gives their order. */
#pragma once

#include "toolworker/host/supervisor/jail.h"

typedef bool jail_step(struct jail *jail, GError **error);

/* identity.c */
jail_step map_roots_files, become_owner, enter_namespaces;
/* loopback.c */
jail_step raise_loopback, listen_for_proxy;
/* root.c */
jail_step copy_mounts, change_root, furnish_root, mount_proc, seal_root;
/* scratch.c */
jail_step make_scratch, furnish_home;
void remove_scratch(const struct jail *jail);
/* warden.c: returns only in the worker */
jail_step fork_worker;
