/* Which paths may have changed, by inotify. */
#pragma once

#include "common/error.h"

typedef struct Watch Watch;

Watch *watch_new(void);
/* Readable when there is news; -1 if the kernel gave us none. */
int watch_fd(const Watch *watch);
/* Watches the open folder, known as `path`. Fails, with errno, if it cannot be entered. */
bool watch_folder(Watch *watch, int fd, const char *path);

/* Adds the news to a set of paths. Returns false if some was lost, or watches have run out, and
 * then only a scan of everything will do. */
bool watch_collect(Watch *watch, GTree *paths);
