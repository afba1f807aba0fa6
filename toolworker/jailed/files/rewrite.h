/* Replacing a file's contents so that a crash, a full disk or a refusal leaves the old ones. */
#pragma once

#include "toolworker/jailed/files/file.h"

/* Opens a file to rewrite it, and keeps other workers from doing so until it is closed. */
bool rewrite_begin(struct file *file, const struct workspace *workspace, const char *name,
                   bool may_create, GError **error);
/* Makes missing folders too. Afterwards `file->status` describes the new contents. */
bool rewrite_commit(struct file *file, const char *bytes, size_t length, GError **error);

/* Takes the lock, but gives up rather than let a command hold the worker for good. */
bool lock_briefly(int fd);
