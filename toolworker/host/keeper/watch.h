/* Which paths may have changed, by inotify. */
#pragma once

#include "common/error.h"

typedef struct Watch Watch;

/* Whether the folder is on a file system that can change without this kernel's knowing. */
bool is_remote(int folder);

/* One for a remote folder never has all the news. */
Watch *watch_new(bool remote);
/* Readable when there is news; -1 if the kernel gave us none. */
int watch_fd(const Watch *watch);
/* Watches the open folder, known as `path`. Fails, with errno, if it cannot be entered. */
bool watch_folder(Watch *watch, int fd, const char *path);
/* Watches the file itself, since its folder hears nothing of a change through another link. */
void watch_file(Watch *watch, int folder, const char *name, const char *path);

/* Adds the news to a set of paths. Returns false if some was lost, or watches have run out, and
 * then only a scan of everything will do. */
bool watch_collect(Watch *watch, GTree *paths);
