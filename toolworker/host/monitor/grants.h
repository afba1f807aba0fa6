/* The hosts that a person has allowed for good, in one workspace. Each user has a file,
 * STATE/hosts/WORKSPACE/UID.json: {"version": 1, "allow": [ENTRY...]}. It is read at each use, so
 * that a host which is taken back is closed to every conversation at once. */
#pragma once

#include "toolworker/host/monitor/session.h"

/* A list of entries as in network.allow. */
json_t *grants_load(const struct session *session, GError **error);
bool grants_add(const struct session *session, const char *entry, GError **error);
/* Adds to `removed` how many entries were that one, or that host's. */
bool grants_remove(const struct session *session, const char *entry, size_t *removed,
                   GError **error);

/* For any such list, which may be null. */
bool entries_allow(const json_t *entries, const struct endpoint *endpoint);
bool entries_hold(const json_t *entries, const char *entry);
void entries_add(json_t **entries, const char *entry);
size_t entries_remove(json_t *entries, const char *entry);
