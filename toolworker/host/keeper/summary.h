/* Changes in words, for a model or a person. Git's own files are never named. */
#pragma once

#include "toolworker/host/keeper/changes.h"

/* What the changes did to repositories, such as "git: HEAD: main to old; 1 commit"; or null. The
 * index must be as the changes left it. */
char *summarize_git(Store *store, const GArray *changes);
/* Drops git's own files, and the folders whose files tell the story. */
void changes_keep_notable(GArray *changes);
/* "changed 3 files: M src/a.c, A b.c, D old.c", then `git`; of bounded length. Null for neither. */
char *summarize(const GArray *notable, const char *git);
/* "NAME: NOTE; ..." or, with `guard`, "NAME (guard NOTE); ..."; of bounded length. Or null. */
char *summarize_notes(const GArray *changes, bool guard);

/* 'A', 'M' or 'D'. */
char change_letter(const struct change *change);
/* The path as printable text, with a slash after a folder. */
char *change_name(const struct change *change);
