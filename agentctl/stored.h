/* The conversations that agentd has stored for this user, as ACP describes them. */
#pragma once

#include "agentctl/link.h"

/* An array, newest first, of those in `workspace`, or of all if that is null. */
json_t *stored_list(Link *agent, const char *workspace, GError **error);
/* The only one whose id begins with `prefix`. */
json_t *stored_find(Link *agent, const char *prefix, GError **error);
