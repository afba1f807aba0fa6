/* Descriptors and paths. */
#pragma once

#include <fcntl.h>

#include "common/error.h"

/* These two leave the cause in errno. */
bool write_all(int fd, const void *bytes, size_t length);
/* Appends up to `most` bytes with one read; returns what read() returned. */
ssize_t read_some(int fd, GString *into, size_t most);
/* To the end of the file, or to `most` bytes. Null, with errno, if a read fails. */
GString *read_up_to(int fd, size_t most);

/* For the kernel's settings, each of which is a file that exists. */
bool write_setting(const char *folder, const char *name, const char *text, GError **error);

/* Closes every descriptor from 3 up, except the `count` given. */
void close_all_except(const int *kept, size_t count);
/* For a process with many connections, each of which takes several descriptors. */
void raise_file_limit(void);

/* Whether `path` is `folder` or lies below it. Compares names, so give it resolved paths. */
bool path_is_within(const char *path, const char *folder);
/* The part of `path` that is below `folder`: "" for the folder itself, or null if it is outside. */
const char *path_below(const char *path, const char *folder);
/* The absolute path, with links resolved as far as it exists. */
char *path_resolve(const char *path);

/* Null if it is no link. g_file_read_link() words an error each time, which costs more than the
 * system call. */
char *link_target(int folder, const char *path);

/* A link counts, wherever it leads. */
bool name_exists(int folder, const char *name);
/* For an optional file that must not be passed over in silence: a dangling link counts, and so
 * does a name in a folder that is there but closed. */
bool file_may_exist(const char *path);

/* Makes the folder and its parents, for their owner alone. */
bool make_private_folder(const char *path, GError **error);
