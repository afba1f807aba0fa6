#include "toolworker/host/keeper/guard.h"

#include <fcntl.h>

#include "common/files.h"
#include "common/scope.h"
#include "common/text.h"
#include "policy/guards.h"
#include "toolworker/host/keeper/changesets.h"
#include "toolworker/host/keeper/git.h"
#include "toolworker/host/keeper/restore.h"
#include "toolworker/host/keeper/tracking.h"

enum {
	LARGEST_JUDGED = 4 << 20
};

#define HASH_OF(content) "(SELECT hash FROM contents WHERE id = " content ")"

/* Null for a link, or a file whose bytes are not to be had. */
static GString *text_of(Store *store, struct state state)
{
	return S_ISLNK(state.mode) || state.skip
	               ? NULL
	               : content_bytes(store, state.content, LARGEST_JUDGED);
}

/* The guard's name and its reason; null if none forbids it. */
static char *objection(const struct index *index, const struct finding *found, struct state before)
{
	g_autoptr(GString) old = text_of(index->store, before),
			   new = text_of(index->store, found->new.state);
	g_autofree char *other = path_in_dot_git(found->path, found->new.git_depth), *detail = NULL;
	const Policy *policy = index->settings->policy;
	struct guard guard = guard_of_change(policy, other ?: found->path, old, new, &detail);

	if (!guard.rule && other)
		guard = guard_of_change(policy, found->path, old, new, &detail);
	if (!guard.rule)
		return NULL;
	return detail ? g_strdup_printf("%s: %.200s: %s", guard.rule, detail, guard.reason)
	              : g_strdup_printf("%s: %s", guard.rule, guard.reason);
}

/* The user's own file, in a folder that a tool renamed. */
static bool was_moved(const struct index *index, const struct finding *found)
{
	const struct finding *left =
		g_hash_table_lookup(index->departed, GSIZE_TO_POINTER(found->new.inode));

	return left && !found->old.state.mode && left->old.roles & ROLE_GUARDED &&
	       entry_same_file(&left->old, &found->new) &&
	       state_equal(left->old.state, found->new.state) &&
	       text_equal(path_name(left->path), path_name(found->path));
}

/* The user's own file, as it was when a tool took it away: `git stash`, then `git stash pop`. */
static bool has_returned(Store *store, const struct finding *found)
{
	return query_number(
		store->db,
		"SELECT 1 FROM user_files WHERE path = ?1 AND mode = ?2 AND hash = " HASH_OF("?3"),
		TEXT(found->path), NUMBER((S_IFMT | S_IXUSR) & found->new.state.mode),
		NUMBER(found->new.state.content));
}

/* The nearest folder above the absolute path that has a .git; null if there is none. */
static char *work_tree_of(const char *path)
{
	g_autofree char *folder = path_parent(path), *dot_git = path_join(folder, ".git");

	if (!*folder)
		return NULL;
	return faccessat(AT_FDCWD, dot_git, F_OK, AT_SYMLINK_NOFOLLOW) == 0
	               ? g_steal_pointer(&folder)
	               : work_tree_of(folder);
}

/* The git directory that has a work tree's commits, as the index names it; or null. */
static char *repository_of(const struct index *index, const char *work_tree)
{
	const Plan *plan = index->settings->plan;
	size_t skipped = strlen(plan->workspace) + 1;

	if (!path_is_within(work_tree, plan->workspace))
		return g_strdup(plan->repository);

	g_autofree char *dot_git = path_join(work_tree, ".git");
	g_autoptr(GString) pointer =
		text_of(index->store, entry_load(index->store, dot_git + skipped).state);

	if (!pointer || !g_str_has_prefix(pointer->str, "gitdir: "))
		return g_strdup(dot_git + skipped);

	g_autofree char *own =
		g_canonicalize_filename(g_strchomp(pointer->str) + strlen("gitdir: "), work_tree);
	g_autofree char *above = path_parent(own);
	g_autofree char *common =
		text_equal(path_name(above), "worktrees") ? path_parent(above) : g_strdup(own);

	return g_strdup(path_is_within(common, plan->workspace)
	                        ? common + MIN(skipped, strlen(common))
	                        : common);
}

static GString *users_commits(Store *store, const char *repository)
{
	GString *commits = g_string_new(NULL);
	g_autoptr(Rows) rows = query(
		store->db,
		"SELECT DISTINCT content FROM user_refs WHERE path > ?1 || '/' AND path < ?1 || '0'",
		TEXT(repository));

	while (next_row(store->db, rows)) {
		g_autoptr(GString) text =
			content_bytes(store, column_number(rows, 0), LARGEST_REF_FILE);

		g_string_append_printf(commits, "%s\n", text ? text->str : "");
	}
	return commits;
}

/* One of the user's commits has it at this path: a merge or a checkout brought it. */
static bool was_committed(struct index *index, const struct finding *found)
{
	Store *store = index->store;
	struct state new = found->new.state;
	g_autofree char *path = path_join(index->settings->plan->workspace, found->path);
	g_autofree char *work_tree = found->new.git_depth || new.skip ? NULL : work_tree_of(path);
	g_autofree char *repository = work_tree ? repository_of(index, work_tree) : NULL;

	if (!repository || text_equal(path_name(path), ".git") ||
	    query_number(store->db, "SELECT 1 FROM rejected WHERE hash = " HASH_OF("?"),
	                 NUMBER(new.content)))
		return false;

	auto_fd int fd = index_open(index, repository);
	g_autoptr(GString) commits = users_commits(store, repository);
	g_autoptr(GString) bytes = content_bytes(store, new.content, LARGEST_JUDGED);

	return fd >= 0 && bytes &&
	       git_history_has(fd, commits->str, path + strlen(work_tree) + 1, new.mode, bytes);
}

/* Of a git configuration only the forbidden settings go. Anything else goes back whole. */
static struct state repaired_state(struct index *index, const struct finding *found)
{
	g_autoptr(GString) old = text_of(index->store, found->old.state),
			   new = text_of(index->store, found->new.state);
	g_autofree char *other = path_in_dot_git(found->path, found->new.git_depth);
	g_autoptr(GString) text = old && new ? guard_repair_config(index->settings->policy,
	                                                           other ?: found->path, old, new)
	                                     : NULL;

	if (!text)
		return found->old.state;
	return (struct state){ found->new.state.mode, content_keep_bytes(index->store, text->str,
		                                                         text->len, RANK_GUARDED) };
}

static void put_back(struct index *index, const struct finding *found, struct state wanted,
                     const char *why)
{
	struct change repair = { found->path, found->new.git_depth, found->new.state, wanted };
	g_autoptr(GError) error = NULL;

	if (wanted.skip)
		failure(&error, "%s", skip_reason(wanted.skip));
	if (error || !restore_over(index, &repair, &error)) {
		/* To take it away needs no room on the disk. */
		repair.new = (struct state){ 0 };

		bool is_gone = restore_over(index, &repair, NULL);

		index_notice(index,
		             "The guarded path %.200s was changed and could NOT be put back%s: %s",
		             found->path, is_gone ? ", so it was removed" : "", error->message);
		if (!is_gone)
			return index_record(index, found);
	}
	index_record(index,
	             &(struct finding){ found->path,
	                                found->old,
	                                { repair.new, found->new.roles, found->new.git_depth } });
	index_note_repair(index, &(struct change){ found->path, repair.git_depth, repair.new,
	                                           repair.old, .note = (char *)why });
	execute(index->store->db,
	        "INSERT OR IGNORE INTO rejected SELECT hash FROM contents WHERE id = ?",
	        NUMBER(repair.old.content));
}

/* It was an ordinary file, and git would obey it now that its folder has become a repository. */
static bool is_newly_obeyed(const struct index *index, const struct finding *found)
{
	g_autofree char *directory = git_directory(found->path, found->new.git_depth);

	if (found->old.state.mode)
		return !(found->old.roles & ROLE_GUARDED) &&
		       found->old.git_depth != found->new.git_depth;
	/* With undo off the index did not know it. */
	return !index->undo && g_tree_lookup_node(index->new_repositories, directory) &&
	       found->new.git_depth > 0 && found->new.born < index->last_look;
}

/* Such files may be the user's, so they stay, and the folder loses its HEAD. */
static void unmake_repository(struct index *index, const struct change *obeyed)
{
	g_autofree char *directory = git_directory(obeyed->path, obeyed->git_depth);
	g_autofree char *head = path_join(directory, "HEAD"), *name = text_printable(obeyed->path);
	g_autofree char *why =
		g_strdup_printf("%s With this file, git would obey %.200s.", obeyed->note, name);
	struct finding found = { head, entry_load(index->store, head) };

	found.new = index_look(index, head,
	                       &(struct entry){ .roles = found.old.roles, .git_depth = 2 });
	if (found.new.state.mode)
		put_back(index, &found, (struct state){ 0 }, why);
}

enum suspect {
	USER,
	UNKNOWN, /* a tool was running when its keeper died, and the user may have worked since */
	TOOL,
};

/* The file lies in a folder that has been read-only to these jobs since the last look. */
static bool is_out_of_reach(const struct index *index, const struct running *running,
                            const struct finding *found)
{
	g_autofree char *top = g_strndup(found->path, strcspn(found->path, "/"));

	if (running->is_call || !*top || found->new.is_linked)
		return false;
	return changeset_excludes(index->store, running->changeset, top,
	                          entry_stat(index->top, top).inode);
}

/* The jail has a mask in this file's place, so no tool can have written to it. */
static bool is_masked(const struct index *index, const struct finding *found)
{
	const Plan *plan = index->settings->plan;
	const struct entry *before = &found->old, *now = &found->new;

	return plan->namespaces && before->state.skip == SKIP_SECRET && !now->is_linked &&
	       entry_id(before) && entry_id(before) == entry_id(now) &&
	       is_named_secret(&plan->secrets, found->path);
}

static enum suspect suspect_of(const struct index *index, const struct finding *found)
{
	const struct running *claimant = index_claimant(index, found->path);
	enum suspect suspect = USER;

	if (is_masked(index, found))
		return USER;
	for (size_t i = 0; i < index->running->len; i++) {
		const struct running *running = &g_array_index(index->running, struct running, i);

		if ((!running->early || running == claimant) &&
		    !is_out_of_reach(index, running, found))
			suspect = MAX(suspect, running->abandoned ? UNKNOWN : TOOL);
	}
	return suspect;
}

/* What a tool takes away from the user may come back, until the user changes that path. */
static void note_owner(Store *store, const struct finding *found, enum suspect suspect)
{
	const struct entry *old = &found->old, *new = &found->new;

	if (suspect == USER && (old->roles | new->roles) & ROLE_REF)
		execute(store->db, "REPLACE INTO user_refs VALUES (?, ?)", TEXT(found->path),
		        NUMBER(new->state.content));
	if (state_equal(old->state, new->state))
		return;
	if (suspect == USER)
		execute(store->db, "DELETE FROM user_files WHERE path = ?", TEXT(found->path));
	else if (old->roles & ROLE_GUARDED)
		execute(store->db,
		        "INSERT OR IGNORE INTO user_files SELECT ?1, ?2, hash FROM contents WHERE id = ?3",
		        TEXT(found->path), NUMBER(old->state.mode & (S_IFMT | S_IXUSR)),
		        NUMBER(old->state.content));
}

static bool is_unchanged(const struct finding *found)
{
	const struct entry *old = &found->old, *new = &found->new;

	if (old->state.skip || new->state.skip)
		return entry_same_file(old, new) && new->state.mode == old->state.mode &&
		       (!old->ctime || !new->ctime || old->ctime == new->ctime);
	return state_equal(old->state, new->state);
}

static void review(struct index *index, struct finding *found, GArray *doubts, GArray *obeyed)
{
	enum suspect suspect = suspect_of(index, found);

	if (!found->new.state.mode) /* the scan has recorded that */
		return note_owner(index->store, found, suspect);
	found->new = index_look(index, found->path, &found->new);
	if (S_ISDIR(found->new.state.mode)) /* an event is on its way */
		return;

	bool is_judged = suspect != USER && (ROLE_GUARDED & found->new.roles);
	bool newly = is_judged && is_newly_obeyed(index, found);
	g_autofree char *why =
		!is_judged || (!newly && is_unchanged(found))
			? NULL
			: objection(index, found, newly ? (struct state){ 0 } : found->old.state);
	struct change change = { found->path, found->new.git_depth, found->old.state,
		                 found->new.state };

	if (found->new.is_open)
		path_set_add(index->postponed, found->path);
	if (!why || (!newly && (was_moved(index, found) || has_returned(index->store, found) ||
	                        was_committed(index, found)))) {
		note_owner(index->store, found, suspect);
	} else if (suspect == UNKNOWN) {
		changes_add(doubts, &change, why);
	} else if (newly) {
		changes_add(obeyed, &change, why);
		/* So that it is judged again if the HEAD comes back before the next look. */
		found->new.roles &= ~ROLE_GUARDED;
		found->new.git_depth = found->old.git_depth;
	} else {
		return put_back(index, found, repaired_state(index, found), why);
	}
	index_record(index, found);
}

void guards_review(struct index *index, GArray *doubts)
{
	if (g_tree_nnodes(index->for_guards) > 0) {
		g_autoptr(GArray) obeyed = changes_new();

		for_each_node (node, index->for_guards)
			review(index, g_tree_node_value(node), doubts, obeyed);
		for_each_change (change, obeyed)
			unmake_repository(index, change);
	}
	g_tree_remove_all(index->for_guards);
	g_tree_remove_all(index->new_repositories);
}

void guards_trust_commits(Store *store)
{
	execute(store->db, "DELETE FROM user_refs");
	execute(store->db, "INSERT INTO user_refs SELECT path, content FROM files WHERE roles & ?",
	        NUMBER(ROLE_REF));
}

void guards_accept(Store *store, const GArray *changes)
{
	for_each_change (change, changes)
		execute(store->db, "DELETE FROM rejected WHERE hash = " HASH_OF("?"),
		        NUMBER(change->old.content));
}
