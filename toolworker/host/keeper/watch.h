/* Which paths may have changed, by inotify. */
#pragma once

#include "common/error.h"

typedef struct Watch Watch;

/* Whether the folder is on a file system that can change without this kernel's knowing. */
bool is_remote(int folder);

/* One for a remote folder never has all the events. */
Watch *watch_new(bool remote);
/* Lets the process exit sooner. */
void watch_abandon(Watch *watch);
/* Readable when there are events; -1 if the kernel gave us none. */
int watch_fd(const Watch *watch);
/* Watches the open folder, known as `path`. Fails, with errno, if it cannot be entered. */
bool watch_folder(Watch *watch, int fd, const char *path);
/* Watches the file itself, since its folder hears nothing of a change through another link. */
void watch_file(Watch *watch, int folder, const char *name, const char *path);

/* Adds the events' paths to a set. Returns false if some were lost, or watches have run out, and
 * then only a scan of everything will do. */
bool watch_collect(Watch *watch, GTree *paths);
/* Why changes are found only by scanning; null if inotify tells of them. */
const char *watch_why_blind(const Watch *watch);
