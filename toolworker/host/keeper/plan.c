/* Working out how to reverse changes. */
#include "common/files.h"
#include "common/scope.h"
#include "policy/guards.h"
#include "toolworker/host/keeper/git.h"
#include "toolworker/host/keeper/rewind.h"
#include "toolworker/host/keeper/tracking.h"

struct planner {
	struct index *index;
	const struct rewind_wishes *wishes;
	GArray *changes;
	struct rewind rewind;

	/* Of the renames to reverse, none of which lies in another. */
	GHashTable *old_names; /* for each new one */
	GHashTable *locations; /* for each old name: where it is now */
	GHashTable *above;     /* the folders that hold either */

	GHashTable *folders_to_be;
	unsigned unchecked; /* files that another program may have open */
};

/* Where a path is, if it or a folder above it has been renamed as `names` says; or else null. */
static char *renamed(GHashTable *names, const char *path)
{
	g_autofree char *start = g_hash_table_size(names) ? g_strdup(path) : NULL;

	for (char *end = start ? strchr(start, '\0') : NULL; end; end = strrchr(start, '/')) {
		*end = '\0';
		if (g_hash_table_contains(names, start))
			return g_strconcat(g_hash_table_lookup(names, start), path + (end - start),
			                   NULL);
	}
	return NULL;
}

/* Whether the path lies in one that is to be left; or, with `or_above`, holds one. */
static bool is_excepted(const struct planner *planner, const char *path, bool or_above)
{
	for (size_t i = 0; i < json_array_size(planner->wishes->except); i++) {
		const char *except = json_as_text(json_array_get(planner->wishes->except, i));

		if (path_is_within(path, except) || (or_above && path_is_within(except, path)))
			return true;
	}
	return false;
}

/* Nothing may get a guarded name, or lose a hidden one, without being looked at. */
static bool may_move(const struct planner *planner, const struct change *change)
{
	const Policy *policy = planner->index->settings->policy;
	const char *path = change->path;
	g_autofree char *as_old = renamed(planner->locations, path),
			*as_new = renamed(planner->old_names, path);

	return !as_old && !as_new && !g_hash_table_contains(planner->above, path) &&
	       change->git_depth < 2 && !is_excepted(planner, path, true) &&
	       !guard_watches(policy, path) && !guard_looks_into(policy, path) &&
	       !is_hidden(planner->index, path, S_ISDIR(change->old.mode | change->new.mode));
}

/* 0 if nothing is there, and -1 if that cannot be told. */
static int64_t id_at(const struct index *index, const char *path)
{
	auto_fd int folder = index_open_parent(index, path);
	struct entry entry =
		folder >= 0 ? entry_stat(folder, path_name(path)) : (struct entry){ 0 };

	return entry.state.mode ? entry_id(&entry) ?: -1 : errno == ENOENT ? 0 : -1;
}

static void add_folders_above(GHashTable *folders, const char *path)
{
	char *parent = path_parent(path);

	if (g_hash_table_add(folders, parent) && *parent)
		add_folders_above(folders, parent);
}

static void consider_move(struct planner *planner, const struct change *gone,
                          const struct change *come)
{
	if (!may_move(planner, gone) || !may_move(planner, come))
		return;

	int64_t at_old = id_at(planner->index, gone->path),
		at_new = id_at(planner->index, come->path);
	bool is_back = at_old == gone->old_id && !at_new; /* after an undo that stopped */

	if (!is_back && (at_old || at_new != gone->old_id))
		return;
	if (!is_back)
		changes_add(planner->rewind.moves, gone, come->path);
	g_hash_table_insert(planner->old_names, g_strdup(come->path), g_strdup(gone->path));
	g_hash_table_insert(planner->locations, g_strdup(gone->path),
	                    g_strdup(is_back ? gone->path : come->path));
	add_folders_above(planner->above, gone->path);
	add_folders_above(planner->above, come->path);
}

static void find_moves(struct planner *planner)
{
	g_autoptr(GHashTable) come = g_hash_table_new(g_int64_hash, g_int64_equal);

	for_each_change (change, planner->changes)
		if (!change->old.mode && !change->old.skip && change->new_id)
			g_hash_table_insert(come, &change->new_id, change);
	for (int folders = true; folders >= false; folders--)
		for_each_change (change, planner->changes)
			if (g_hash_table_contains(come, &change->old_id) &&
			    S_ISDIR(change->old.mode) == folders && !change->new.mode)
				consider_move(planner, change,
				              g_hash_table_lookup(come, &change->old_id));
}

/* What undo knew nothing of goes back with its folder, as it is. */
static bool needs_more_than_move(const struct change *change, void *data)
{
	const struct planner *planner = data;
	g_autofree char *location = renamed(planner->locations, change->path),
			*folder = g_strdup(change->path);

	if (location && change->old.skip && change->old_id == change->new_id)
		return false;
	for (char *end; location && !change->old.mode && (end = strrchr(folder, '/'));) {
		*end = '\0';

		const struct change *above = changes_find(planner->changes, folder);

		if (above && S_ISDIR(above->old.mode) && above->old.skip)
			return false;
	}
	return true;
}

/* Restates the changes as they will be once all that was renamed has its old name again. */
static void look_past_moves(struct planner *planner)
{
	g_autoptr(GArray) more = changes_new();

	for_each_change (change, planner->changes) {
		g_autofree char *path = renamed(planner->old_names, change->path);
		struct change *gone = path ? changes_find(planner->changes, path) : NULL;

		if (gone) {
			gone->new = change->new;
			gone->new_id = change->new_id;
			gone->broken |= change->broken;
		} else if (path) {
			struct change moved = *change;

			moved.path = path;
			changes_add(more, &moved, NULL);
		}
		if (path)
			change->old = change->new = (struct state){ 0 };
	}
	for_each_change (change, more)
		changes_add(planner->changes, change, NULL);
	changes_sort(planner->changes);
	changes_keep_only(planner->changes, needs_more_than_move, planner);
	changes_keep_effective(planner->changes);
}

/* Whether a file or a link stands where the path needs a folder, and is not about to become one. */
static bool is_cut_off(const struct planner *planner, const char *path, const char *location)
{
	g_autofree char *parent = path_parent(path);
	auto_fd int folder = index_open_parent(planner->index, location);

	if (folder >= 0 || (errno != ELOOP && errno != ENOTDIR))
		return false;
	return !g_hash_table_contains(planner->folders_to_be, parent);
}

/* Then what the call made of it, such as an archive, may be all that is left of it. */
static bool was_lost(const struct change *change)
{
	return change->old.mode &&
	       (skip_is_a_loss(change->old.skip) || change->old.skip == SKIP_SECRET) &&
	       !(change->new.skip && change->new_id == change->old_id);
}

static bool has_grown(Store *store, struct state from, struct state to)
{
	return S_ISREG(from.mode) && from.mode == to.mode && from.content && to.content &&
	       content_begins_with(store, to.content, from.content);
}

/* It grew during the call, and it has gone on doing so. */
static bool is_a_jobs_log(const struct planner *planner, const struct change *change,
                          const struct entry *now)
{
	Store *store = planner->index->store;

	return planner->wishes->with_jobs && !change->git_depth &&
	       change->old_id == entry_id(now) &&
	       (now->is_open || !state_equal(change->new, now->state)) &&
	       has_grown(store, change->old, change->new) &&
	       has_grown(store, change->new, now->state);
}

/* The ref's own file is gone, but only because a `git gc` has moved it to the list of refs. */
static bool was_packed_since(const struct planner *planner, const struct change *change)
{
	Store *store = planner->index->store;

	if (!S_ISREG(change->new.mode) || !git_is_ref(change->path, change->git_depth))
		return false;

	g_autofree char *directory = git_directory(change->path, change->git_depth),
			*path = path_join(directory, "packed-refs");
	g_autoptr(GString) target = content_bytes(store, change->new.content, LARGEST_REF_FILE),
			   packed = content_bytes(store, entry_load(store, path).state.content,
	                                          LARGEST_REF_FILE);
	g_autofree char *line = target ? g_strdup_printf("%s %s\n", g_strchomp(target->str),
	                                                 git_name(change->path, change->git_depth))
	                               : NULL;

	return line && packed && strstr(packed->str, line) && !changes_find(planner->changes, path);
}

static const char *conflict(const struct change *change, const struct entry *now)
{
	if (change->new.skip && S_ISREG(change->new.mode) && S_ISREG(now->state.mode))
		return "what the call left there was not kept, so it may have changed since";
	if (!state_equal(now->state, change->new))
		return now->state.mode ? "it has changed since" : "it has been removed since";
	if (now->is_open)
		return "another program has it open for writing, and would go on with a file that is no longer there";
	return change->broken ? "it was also changed between the calls" : NULL;
}

static void stop_and_leave(struct rewind *rewind, const struct change *change, const char *what,
                           const char *why)
{
	g_autofree char *text = g_strconcat(what, why, NULL);

	rewind_note(rewind->conflicts, change, text);
	rewind_note(rewind->left, change, *why ? why : what);
}

static void plan_change(struct planner *planner, const struct change *change)
{
	struct index *index = planner->index;
	struct rewind *rewind = &planner->rewind;
	g_autofree char *location =
		renamed(planner->locations, change->path) ?: g_strdup(change->path);
	struct state wanted = change->old;
	enum skip skip = is_hidden(index, change->path, S_ISDIR(wanted.mode ?: change->new.mode))
	                         ? SKIP_SECRET
	                         : change_skip(change);

	if (is_excepted(planner, change->path, false))
		return rewind_note(rewind->left, change, "you left it out");
	if (skip && was_lost(change))
		return stop_and_leave(rewind, change, "it is gone, and cannot be restored, since ",
		                      skip_reason(skip));
	if (skip)
		return rewind_note(rewind->left, change, skip_reason(skip));

	struct entry now =
		index_look(index, location, &(struct entry){ .git_depth = change->git_depth });
	struct change action = { change->path, change->git_depth, now.state, wanted,
		                 .was_open = now.is_open };

	if (!now.state.mode && !wanted.mode && was_packed_since(planner, change))
		return stop_and_leave(rewind, change,
		                      "git has packed it since, so only git can move it back", "");
	if (state_equal(now.state, wanted))
		return;
	if (now.state.skip)
		return stop_and_leave(rewind, &action, "what it holds now cannot be kept, since ",
		                      skip_reason(now.state.skip));
	if (wanted.mode && is_cut_off(planner, change->path, location))
		return stop_and_leave(rewind, &action, "its folder is now a file or a link", "");
	if (is_a_jobs_log(planner, change, &now))
		return rewind_note(rewind->left, &action, "a background job is appending to it");
	/* The reflog is what keeps the user's later commits from being pruned. */
	if (conflict(change, &now) && git_is_trace(change->path, change->git_depth) &&
	    now.state.mode)
		return rewind_note(rewind->left, &action,
		                   change->new.skip ? conflict(change, &now)
		                                    : "git has written to it since");
	if (conflict(change, &now))
		rewind_note(rewind->conflicts, &action, conflict(change, &now));
	if (now.may_be_open && !change->git_depth && planner->unchecked++ == 0)
		index_notice(
			index,
			"It cannot be told whether a program has files such as %.200s open, since they "
			"are another user's or remote. Restart any that does, such as a database",
			change->path);
	if (S_ISDIR(wanted.mode))
		g_hash_table_add(planner->folders_to_be, change->path);
	changes_add(rewind->plan, &action, NULL);
}

static GHashTable *names_new(void)
{
	return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
}

struct rewind rewind_plan(struct index *index, GArray *changes, const struct rewind_wishes *wishes)
{
	g_autoptr(GHashTable) old_names = names_new(), locations = names_new();
	g_autoptr(GHashTable) above = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autoptr(GHashTable) folders_to_be = g_hash_table_new(g_str_hash, g_str_equal);
	struct planner planner = { index,     wishes,    changes, rewind_new(),
		                   old_names, locations, above,   folders_to_be };

	find_moves(&planner);
	if (g_hash_table_size(old_names) > 0)
		look_past_moves(&planner);
	for_each_change (change, changes)
		plan_change(&planner, change);
	return planner.rewind;
}
