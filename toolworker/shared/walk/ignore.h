/* What git would ignore, going by .gitignore and .git/info/exclude at or below a top folder.
 * Paths are relative to that top, which is "", and hold no `.` or `..`. Git's index and its
 * configuration are not read, and no repository is needed. */
#pragma once

#include <glib.h>
#include <stdbool.h>

enum ignored {
	NOT_IGNORED,
	IGNORED_BY_RULE,
	IGNORED_BY_CATCH_ALL, /* by a rule that takes all in a folder, such as a lone star */
	IGNORED_WITH_FOLDER,  /* it lies in an ignored folder */
};

/* The rules in force in one folder. They never change, so threads may share them. */
typedef struct Ignore Ignore;

/* The rules in any folder below the descriptor `top`. */
Ignore *ignore_load(int top, const char *folder);
/* The rules in `folder`, which is open as `fd`, given those in its parent: null for the top. */
Ignore *ignore_enter(Ignore *parent, int fd, const char *folder);
/* The same, for a folder known to hold neither .git nor .gitignore. */
Ignore *ignore_inherit(Ignore *parent, const char *folder);
/* Those of `parent`, which may be null, overruled by `text` as if that were a file in `folder`. */
Ignore *ignore_parse(Ignore *parent, const char *folder, const char *text);

Ignore *ignore_ref(Ignore *ignore);
void ignore_unref(Ignore *ignore);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Ignore, ignore_unref)

/* `path` must lie directly in the folder that the rules are for. Null means no rules. */
enum ignored ignore_check(const Ignore *ignore, const char *path, bool is_folder);
