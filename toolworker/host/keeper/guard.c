#include "toolworker/host/keeper/guard.h"

#include <fcntl.h>

#include "common/text.h"
#include "policy/guards.h"
#include "toolworker/host/keeper/cover.h"
#include "toolworker/host/keeper/journal.h"
#include "toolworker/host/keeper/restore.h"
#include "toolworker/host/keeper/steps.h"

/* The user's own file, in a folder that a tool renamed. */
static bool was_moved(const struct mirror *mirror, const struct finding *found)
{
	for (size_t i = 0; !found->old.state.mode && i < mirror->findings->len; i++) {
		const struct finding *gone = &g_array_index(mirror->findings, struct finding, i);

		if (!gone->new.state.mode && entry_same_file(&gone->old, &found->new) &&
		    state_equal(gone->old.state, found->new.state) &&
		    text_equal(path_name(gone->path), path_name(found->path)) &&
		    is_guarded(mirror, gone->path))
			return true;
	}
	return false;
}

/* The user's own file, as it was when a call removed it: `git stash -u`, then `git stash pop`. */
static bool has_returned(Store *store, const struct finding *found)
{
	return !found->old.state.mode && found->new.state.content > 0 &&
	       query_number(
		       store,
		       "SELECT 1 FROM journal JOIN steps ON seq > first AND seq <= last "
		       "WHERE seq = (SELECT max(seq) FROM journal WHERE path = ? AND guard IS NULL) "
		       "AND kind = '" STEP_CALL "' AND stands AND new_mode = 0 "
		       "AND old_mode = ? AND old_content = ?",
		       TEXT(found->path), NUMBER(found->new.state.mode),
		       NUMBER(found->new.state.content));
}

/* Null for a link, or a file whose bytes were not kept. */
static GString *text_of(Store *store, struct state state)
{
	return S_ISLNK(state.mode) || state.content < 0 ? NULL
	                                                : store_content(store, state.content);
}

static char *objection(struct mirror *mirror, const struct finding *found)
{
	g_autoptr(GString) old = text_of(mirror->store, found->old.state);
	g_autoptr(GString) new = text_of(mirror->store, found->new.state);
	g_autofree char *detail = NULL;
	struct guard guard =
		guard_of_change(mirror->settings->policy, found->path, old, new, &detail);

	if (!guard.rule)
		return NULL;
	return detail ? g_strdup_printf("%s: %.200s: %s", guard.rule, detail, guard.reason)
	              : g_strdup_printf("%s: %s", guard.rule, guard.reason);
}

bool guard_put_back(struct mirror *mirror, const struct finding *found)
{
	struct state old = found->old.state, new = found->new.state;

	if (!new.mode || S_ISDIR(new.mode) || !is_guarded(mirror, found->path))
		return false;

	g_autofree char *why = objection(mirror, found);
	g_autoptr(GError) error = NULL;

	if (!why || was_moved(mirror, found) || has_returned(mirror->store, found))
		return false;
	if (old.content < 0)
		failure(&error, "%s", gap_reason(old.content));
	if (error || !restore_path(mirror->store, mirror->top, found->path, old, &error)) {
		mirror_notice(mirror,
		              "The guarded path %.200s was changed and could NOT be put back: %s",
		              found->path, error->message);
		return false;
	}
	entry_save(mirror->store, found->path,
	           &(struct entry){ old, .guard_only = found->new.guard_only });
	journal_add(mirror->store, &(struct change){ found->path, old, new, why });
	return true;
}

bool is_closed(mode_t mode)
{
	return S_ISDIR(mode) && (~mode & (S_IRUSR | S_IXUSR));
}

bool guard_keep_open(struct mirror *mirror, int parent, const char *path)
{
	const char *name = path_name(path);
	struct stat status;

	if (!mirror->tools_are_running ||
	    fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH) < 0 ||
	    !is_closed(status.st_mode))
		return false;

	mode_t mode = (status.st_mode & (ACCESSPERMS | S_ISVTX)) | S_IRUSR | S_IXUSR;

	if ((*name ? fchmodat(parent, name, mode, AT_SYMLINK_NOFOLLOW) : fchmod(parent, mode)) < 0)
		return false;
	mirror_notice(
		mirror,
		"The folder %.200s/ was given u+rx again, since undo and guards must see into it",
		*path ? path : ".");
	return true;
}
