/* A profile: what one program, such as another agent, needs of the jail. It is a piece of
 * configuration, built in or in a configuration folder's profiles/NAME.conf. */
#pragma once

#include "agentctl/cli.h"
#include "common/json.h"

typedef struct Profile Profile;

/* That of this name; or if `name` is null, any that is named after `program`. Where there is none,
 * or the name is "none", it is empty. */
Profile *profile_load(const struct cli *cli, const char *name, const char *program, GError **error);
void profile_free(Profile *profile);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Profile, profile_free)

/* Adds its settings to those of the private daemons. A running daemon keeps its own, so then only
 * the variables apply, and are added to `environment`. */
bool profile_apply(const Profile *profile, struct cli *cli, json_t *environment, GError **error);
/* With its arguments after the first word, if that is its program. */
char **profile_command_line(const Profile *profile, const char *const *argv);
