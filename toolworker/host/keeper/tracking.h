/* What undo tracks, what is followed for the guards' sake, and what must never be read. */
#pragma once

#include "toolworker/host/keeper/index.h"
#include "toolworker/shared/walk/ignore.h"

/* Guards know a repository's files by the name .git. This is the path as it would be if its git
 * directory had that name; null if it has, or if there is none. */
char *path_in_dot_git(const char *path, int git_depth);

/* For a path in the folder `parent`, to which the index gives `git_depth`. */
unsigned roles_of(const struct index *index, const struct entry *parent, const char *path,
                  int git_depth, bool is_folder);
/* Whether a folder in an untracked one must still be followed. */
bool guards_look_into(const struct index *index, int parent, const char *path, int git_depth);

/* Whether the jail hides it. */
bool is_hidden(const struct index *index, const char *path, bool is_folder);
/* The jail hides a link's target in its place. Call this for each link before reading any file. */
void note_link(struct index *index, int parent, const char *path);

bool counts_as_ignored(const char *path, enum ignored ignored);
/* For an open folder in a tracked one: why what it holds is not tracked, if it is not. */
enum skip folder_skip(struct index *index, int fd, const char *path, const struct entry *entry);
/* Whether a file of this name can change what its folder is taken for. */
bool decides_for_folder(const struct index *index, const char *name);
