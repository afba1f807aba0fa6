/* The only code outside the jail that changes the workspace's files. It follows no link, and keeps
 * one rule: nothing is removed or replaced unless the store holds its present bytes. */
#pragma once

#include "toolworker/host/keeper/index.h"

/* Turns the path from the change's old state into its new one, or fails and leaves it as it was.
 * Missing folders above it are made. The error's code is ENOTEMPTY for a folder that must stay. */
bool restore_path(struct index *index, const struct change *change, GError **error);
/* The same whatever file or link is there, which becomes the change's old state. It is kept in the
 * store; or, if it cannot be or may yet grow, beside the path under a name that no program seeks.
 */
bool restore_over(struct index *index, struct change *change, GError **error);
/* A rename, to a name that is free. */
bool restore_move(struct index *index, const char *from, const char *to, GError **error);

/* Whether it is such a name. */
bool is_draft(const char *name);
/* Removes what restore_over() took out. Call it once the store has committed. */
void restore_discard(struct index *index);
/* Removes what a crash in the middle of this change left behind, if the store has that. */
void restore_clear_up(struct index *index, const struct change *change);
/* An empty name is `parent`. The setgid bit of the `present` mode is kept, if this process may. */
bool set_folder_mode(int parent, const char *name, mode_t mode, mode_t present);
