#include "toolworker/host/keeper/index.h"

#include "common/files.h"
#include "common/text.h"
#include "toolworker/shared/walk/beneath.h"

enum {
	MOST_NOTICES = 8,
	MOST_THREADS = 4,
};

struct finding *finding_new(const char *path, const struct entry *old, const struct entry *new)
{
	return g_memdup2(&(struct finding){ g_strdup(path), *old, *new }, sizeof(struct finding));
}

void finding_free(void *finding)
{
	g_free(((struct finding *)finding)->path);
	g_free(finding);
}

static void running_clear(void *running)
{
	g_free(((struct running *)running)->file);
}

void index_init(struct index *index, const Settings *settings, Store *store, int top,
                int repository)
{
	bool remote = is_remote(top) || (repository >= 0 && is_remote(repository));

	*index = (struct index){
		.settings = settings,
		.store = store,
		.watch = watch_new(remote),
		.top = top,
		.repository = repository,
		.markers = policy_rebuildable_markers(settings->policy),
		.remote = remote,
		.undo = settings->config->undo.enabled,
		.threads = MIN(g_get_num_processors(), MOST_THREADS),
		/* So that a folder is made with its mode, and keeps an inherited setgid bit. */
		.umask = umask(0),
		.room_when_full = INT64_MAX,
		.running = g_array_new(false, false, sizeof(struct running)),
		.for_guards = path_map_new(finding_free),
		.departed = g_hash_table_new_full(NULL, NULL, NULL, finding_free),
		.linked = g_hash_table_new_full(NULL, NULL, NULL, g_free),
		.new_repositories = path_set_new(),
		.discarded = g_ptr_array_new_with_free_func(g_free),
		.unread = unread_new(),
		.postponed = path_set_new(),
		.unsettled = path_set_new(),
		.link_targets = path_set_new(),
		.listed.folders = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
		.notices = g_ptr_array_new_with_free_func(g_free),
	};
	g_array_set_clear_func(index->running, running_clear);
}

int index_open(const struct index *index, const char *folder)
{
	const char *repository = index->settings->plan->repository;
	const char *below = repository ? path_below(folder, repository) : NULL;

	if (*folder != '/')
		return open_below(index->top, folder, O_DIRECTORY);
	errno = ENOENT;
	return below ? open_below(index->repository, below, O_DIRECTORY) : -1;
}

int index_open_parent(const struct index *index, const char *path)
{
	g_autofree char *parent = path_parent(path);

	return index_open(index, parent);
}

void index_note_skip(struct index *index, enum skip skip, const char *path)
{
	if (skip_is_a_loss(skip) && !index->first_skipped[skip])
		index->first_skipped[skip] = text_printable(*path ? path : ".");
}

void index_notice(struct index *index, const char *format, ...)
{
	g_autofree char *text = FORMAT_ARGUMENTS(format);

	if (index->notices->len < MOST_NOTICES)
		g_ptr_array_add(index->notices, text_printable(text));
	else if (index->notices->len == MOST_NOTICES)
		g_ptr_array_add(index->notices, g_strdup("There is more of the same"));
}

#define for_each_running(each, index) \
	for (const struct running *each = (struct running *)(index)->running->data; \
	     (index)->running->len && \
	     each < (struct running *)(index)->running->data + (index)->running->len; \
	     each++)

bool index_has_calls(const struct index *index)
{
	for_each_running (each, index)
		if (each->is_call)
			return true;
	return false;
}

const struct running *index_claimant(const struct index *index, const char *path)
{
	for_each_running (each, index)
		if (each->file && path_is_within(each->file, path))
			return each;
	return NULL;
}

static bool is_command(const struct running *running)
{
	return running->is_call && !running->file;
}

static bool is_live_shell(const struct running *running)
{
	return !running->file && !running->abandoned;
}

static bool is_live(const struct running *running)
{
	return !running->abandoned;
}

/* What a file tool changed is known exactly. Of any other change, each suspect gets a copy. */
static bool attribute(struct index *index, const struct change *change,
                      bool (*is_suspect)(const struct running *running))
{
	g_autoptr(GArray) changesets = g_array_new(false, false, sizeof(int64_t));

	/* Two may name one file; a folder above it is theirs only if it has just been made. */
	for_each_running (each, index)
		if (each->file && (text_equal(each->file, change->path) ||
		                   (path_is_within(each->file, change->path) && !change->old.mode)))
			g_array_append_val(changesets, each->changeset);

	bool is_claimed = changesets->len > 0;

	for_each_running (each, index)
		if (!is_claimed && is_suspect(each))
			g_array_append_val(changesets, each->changeset);
	change_save(index->store, change, (int64_t *)changesets->data, changesets->len);
	return changesets->len > 0;
}

void index_note_repair(struct index *index, const struct change *change)
{
	if (!attribute(index, change, is_live_shell))
		attribute(index, change, is_live);
}

static bool differ(const struct entry *old, const struct entry *new)
{
	if (old->state.mode == new->state.mode && (old->state.skip || new->state.skip))
		return !S_ISDIR(new->state.mode) && !entry_same_file(old, new);
	return !state_equal(old->state, new->state);
}

/* An old file or folder that the index knew under no other name. Undo cannot put it back where it
 * came from, so to remove it would be to remove the only copy. */
static bool has_moved_in(const struct index *index, const struct finding *found)
{
	const struct entry *new = &found->new;

	return !found->old.state.mode && !new->state.skip && !new->is_linked && !index->remote &&
	       (new->born > 0 && new->born < index->last_look) &&
	       !g_hash_table_contains(index->departed, GSIZE_TO_POINTER(new->inode));
}

void index_note(struct index *index, const struct finding *found)
{
	const struct entry *old = &found->old, *new = &found->new,
			   *either = new->state.mode ? new : old;
	struct change change = { found->path, either->git_depth, old->state,
		                 new->state,  entry_id(old),     entry_id(new) };

	index->files += !old->state.mode - !new->state.mode;
	if ((ROLE_TRACKED | ROLE_GUARDED) & new->roles || S_ISDIR(new->state.mode))
		index_note_skip(index, new->state.skip, found->path);
	if (index->running->len == 0 || !differ(old, new))
		return;
	index->outside_moved |= index->undo && *found->path == '/' && either->roles & ROLE_REF;
	if (!(either->roles & ROLE_TRACKED))
		return;
	if (has_moved_in(index, found))
		change.old.skip = SKIP_MOVED_IN;
	attribute(index, &change, is_command);
}

void index_record(struct index *index, const struct finding *found)
{
	entry_save(index->store, found->path, &found->new);
	index_note(index, found);
}
