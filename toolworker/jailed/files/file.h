/* A regular file in the workspace, as the file tools open, read and remember it. */
#pragma once

#include <sys/stat.h>

#include "toolworker/jailed/worker/workspace.h"

enum {
	LARGEST_WHOLE_FILE = 64 << 20 /* to edit or decode; an edit may leave twice this */
};

struct file {
	const char *name;              /* as the model gave it */
	const struct workspace *place; /* the workspace, or the jail's root */
	char *path;                    /* relative to that, without links */
	int fd;                        /* -1 if it does not exist yet */
	struct stat status;
};

void file_close(struct file *file);
#define auto_file __attribute__((cleanup(file_close)))
#define FILE_INIT \
	{ \
		.fd = -1 \
	}

/* With open()'s flags; O_CREAT only lets the file be missing. */
bool file_open(struct file *file, const struct workspace *workspace, const char *name, int flags,
               GError **error);
/* Free it. */
char *file_absolute_path(const struct file *file);
GString *file_read_whole(const struct file *file, GError **error);

/* What this connection knows of a file, so that write_file does not undo another's change. */
void file_remember(const struct file *file);
bool file_changed_since_seen(const struct file *file);
