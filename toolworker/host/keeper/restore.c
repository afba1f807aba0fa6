/* A file is never overwritten or unlinked under its own name, where someone may be saving it. It is
 * swapped for a draft, and what came out is looked at. */
#include "toolworker/host/keeper/restore.h"

#include <fcntl.h>

#include "common/files.h"
#include "common/scope.h"
#include "toolworker/host/keeper/git.h"
#include "toolworker/host/keeper/tracking.h"

#define DRAFT ".agentd-undo-draft"
#define SECRET_DRAFT ".env" DRAFT /* which the jail hides, as it did the file */

/* A path's folder, open for changes. One that was read-only is so again afterwards. */
struct place_to_change {
	int folder;
	mode_t closed_mode; /* 0 if it was open already */
	const char *name;
	char *draft;
};

bool set_folder_mode(int parent, const char *name, mode_t mode, mode_t present)
{
	mode &= ACCESSPERMS | S_ISVTX;
	for (mode_t bit = present & S_ISGID;; bit = 0) {
		if ((*name ? fchmodat(parent, name, mode | bit, AT_SYMLINK_NOFOLLOW)
		           : fchmod(parent, mode | bit)) == 0)
			return true;
		if (!bit)
			return false;
	}
}

static void leave_place(struct place_to_change *place)
{
	int cause = errno;

	if (place->closed_mode)
		set_folder_mode(place->folder, "", place->closed_mode, place->closed_mode);
	release_fd(&place->folder);
	g_free(place->draft);
	errno = cause;
}

#define auto_place __attribute__((cleanup(leave_place)))

bool is_draft(const char *name)
{
	if (g_str_has_prefix(name, SECRET_DRAFT))
		name = strstr(name, DRAFT);
	return g_str_has_prefix(name, DRAFT) &&
	       !name[strlen(DRAFT) + strspn(name + strlen(DRAFT), "-0123456789abcdef")];
}

/* What already has the name is someone's, and must neither be lost nor stand in the way. */
static char *free_name(int folder, const char *name)
{
	return name_exists(folder, name) ? g_strdup_printf("%s-%08x", name, g_random_int())
	                                 : g_strdup(name);
}

static struct place_to_change enter_place(const struct index *index, const char *path)
{
	struct place_to_change place = { index_open_parent(index, path), .name = path_name(path) };
	struct stat status;

	if (place.folder < 0)
		return place;
	if (fstat(place.folder, &status) == 0 && (status.st_mode & S_IRWXU) != S_IRWXU &&
	    set_folder_mode(place.folder, "", status.st_mode | S_IRWXU, status.st_mode))
		place.closed_mode = status.st_mode;
	place.draft = free_name(place.folder, is_hidden(index, path, false) ? SECRET_DRAFT : DRAFT);
	return place;
}

static bool make_parents(const struct index *index, const char *path)
{
	g_autofree char *parent = path_parent(path);
	auto_fd int existing = index_open(index, parent);

	if (existing >= 0 || errno != ENOENT || !*parent)
		return existing >= 0;
	if (!make_parents(index, parent))
		return false;

	auto_place struct place_to_change place = enter_place(index, parent);

	return mkdirat(place.folder, place.name, ACCESSPERMS & ~index->umask) == 0;
}

/* NFS and much of FUSE know neither flag of renameat2(). There, these two are not atomic. */
static bool rename_to_free(int from_folder, const char *from, int to_folder, const char *to)
{
	if (renameat2(from_folder, from, to_folder, to, RENAME_NOREPLACE) == 0)
		return true;
	if (errno == EINVAL && name_exists(to_folder, to))
		errno = EEXIST;
	else if (errno == ENOENT || errno == EINVAL)
		return renameat(from_folder, from, to_folder, to) == 0;
	return false;
}

static bool exchange(int folder, const char *one, const char *other)
{
	if (renameat2(folder, one, folder, other, RENAME_EXCHANGE) == 0)
		return true;

	g_autofree char *third = errno == EINVAL ? free_name(folder, DRAFT) : NULL;

	return third && rename_to_free(folder, one, folder, third) &&
	       rename_to_free(folder, other, folder, one) &&
	       rename_to_free(folder, third, folder, other);
}

/* Git trusts the cached times of the files that are older than its index. With a later time than
 * it had, it would take an edit that was made in the same second for no change. */
static void date_git_index(Store *store, int64_t content, int fd)
{
	g_autoptr(GString) bytes = content_bytes(store, content, INT32_MAX);
	struct git_index parsed = { 0 };

	if (bytes && git_index_parse(bytes, &parsed) && parsed.newest)
		futimens(fd, (struct timespec[]){ { .tv_nsec = UTIME_OMIT }, { parsed.newest } });
}

static bool write_file(Store *store, const struct change *change, int fd)
{
	if (!content_write(store, change->new.content, fd))
		return false;
	if (git_is_index(change->path, change->git_depth))
		date_git_index(store, change->new.content, fd);
	return fchmod(fd, ALLPERMS & change->new.mode) == 0;
}

static bool write_draft(Store *store, const struct place_to_change *place,
                        const struct change *change)
{
	if (S_ISLNK(change->new.mode)) {
		g_autoptr(GString) target = content_bytes(store, change->new.content, INT32_MAX);

		return symlinkat(target->str, place->folder, place->draft) == 0;
	}

	auto_fd int fd =
		openat(place->folder, place->draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	if (fd < 0 || write_file(store, change, fd))
		return fd >= 0;

	int cause = errno;

	unlinkat(place->folder, place->draft, 0);
	errno = cause;
	return false;
}

static bool explain(GError **error)
{
	if (errno == ENOTEMPTY)
		return set_failure(error, ENOTEMPTY, "it holds files that undo must leave"), false;
	if (errno == ELOOP || errno == ENOTDIR)
		return failure(error, "a folder above it is now a file or a link");
	if (errno == EEXIST)
		return failure(error, "someone has just changed it");
	return failure(error, "%s", g_strerror(errno));
}

static struct entry look_at_draft(struct index *index, const struct place_to_change *place,
                                  const struct change *change, unsigned roles)
{
	return index_look_at(index, place->folder, place->draft, change->path,
	                     &(struct entry){ .roles = roles, .git_depth = change->git_depth });
}

static bool is_held(const struct entry *entry, struct state state)
{
	return entry->state.content && entry->state.content == state.content && !entry->state.skip;
}

/* Removes the draft if it has the bytes of one side of the change, which the store has. */
static bool remove_draft(struct index *index, const struct place_to_change *place,
                         const struct change *change, GError **error)
{
	struct entry draft = look_at_draft(index, place, change, 0);

	if (!draft.state.mode || ((is_held(&draft, change->old) || is_held(&draft, change->new)) &&
	                          !draft.is_open && unlinkat(place->folder, place->draft, 0) == 0))
		return true;
	return failure(error, "someone has just changed it, and that version is beside it as %s",
	               place->draft);
}

/* What came out is not what was expected, or someone may still write to it. */
static bool swap_back(struct index *index, const struct place_to_change *place,
                      const struct change *change, bool has_draft, GError **error)
{
	if (has_draft)
		exchange(place->folder, place->draft, place->name);
	else
		rename_to_free(place->folder, place->draft, place->folder, place->name);
	return remove_draft(index, place, change, error) &&
	       failure(error, "someone has just changed it");
}

static bool take_out(struct index *index, const struct place_to_change *place,
                     const struct change *change, bool has_draft, struct state *whatever,
                     GError **error)
{
	if (!(has_draft
	              ? exchange(place->folder, place->draft, place->name)
	              : rename_to_free(place->folder, place->name, place->folder, place->draft))) {
		explain(error);
		remove_draft(index, place, change, NULL);
		return false;
	}

	struct entry out = look_at_draft(index, place, change, whatever ? ROLE_GUARDED : 0);
	g_autofree char *folder = path_parent(change->path),
			*draft = path_join(folder, place->draft);

	if (!whatever)
		return state_equal(out.state, change->old) && !S_ISDIR(out.state.mode) &&
		                       (!out.is_open || change->was_open)
		               ? unlinkat(place->folder, place->draft, 0) == 0 || explain(error)
		               : swap_back(index, place, change, has_draft, error);
	*whatever = out.state;
	if (out.is_open)
		index_notice(index, "What was at %.200s is still being written, and is now %.200s",
		             change->path, draft);
	else if (out.state.content)
		g_ptr_array_add(index->discarded, g_steal_pointer(&draft));
	else if (out.state.mode)
		index_notice(index, "What was at %.200s could not be stored, and is now %.200s",
		             change->path, draft);
	return true;
}

/* With `whatever`, any file may come out, and its state is put there. */
static bool restore(struct index *index, const struct change *change, struct state *whatever,
                    GError **error)
{
	mode_t mode = change->new.mode;

	if (mode && !make_parents(index, change->path))
		return explain(error);

	auto_place struct place_to_change place = enter_place(index, change->path);
	bool has_draft = mode && !S_ISDIR(mode);
	struct stat now = { 0 };

	if (place.folder < 0)
		return (!mode && errno != EACCES) || explain(error);
	if (has_draft && !write_draft(index->store, &place, change))
		return explain(error);
	fstatat(place.folder, place.name, &now, AT_SYMLINK_NOFOLLOW);
	if (S_ISDIR(now.st_mode) && S_ISDIR(mode))
		return (now.st_mode & ~(S_ISUID | S_ISGID)) == mode ||
		       set_folder_mode(place.folder, place.name, mode, now.st_mode) ||
		       explain(error);
	if (now.st_mode && !S_ISDIR(now.st_mode)) {
		if (!take_out(index, &place, change, has_draft, whatever, error))
			return false;
	} else if ((now.st_mode && unlinkat(place.folder, place.name, AT_REMOVEDIR) < 0) ||
	           (has_draft &&
	            !rename_to_free(place.folder, place.draft, place.folder, place.name))) {
		explain(error);
		remove_draft(index, &place, change, NULL);
		return false;
	}
	return !S_ISDIR(mode) || mkdirat(place.folder, place.name, mode & ALLPERMS) == 0 ||
	       explain(error);
}

bool restore_path(struct index *index, const struct change *change, GError **error)
{
	return restore(index, change, NULL, error);
}

bool restore_over(struct index *index, struct change *change, GError **error)
{
	return restore(index, change, &change->old, error);
}

bool restore_move(struct index *index, const char *from, const char *to, GError **error)
{
	if (!make_parents(index, to))
		return explain(error);

	auto_place struct place_to_change source = enter_place(index, from);
	auto_place struct place_to_change target = enter_place(index, to);

	return rename_to_free(source.folder, source.name, target.folder, target.name) ||
	       explain(error);
}

void restore_discard(struct index *index)
{
	for (size_t i = 0; i < index->discarded->len; i++) {
		auto_place struct place_to_change place =
			enter_place(index, index->discarded->pdata[i]);

		unlinkat(place.folder, place.name, 0);
	}
	g_ptr_array_set_size(index->discarded, 0);
}

void restore_clear_up(struct index *index, const struct change *change)
{
	auto_place struct place_to_change place = enter_place(index, change->path);
	struct entry draft = index_look_at(index, place.folder, DRAFT, change->path,
	                                   &(struct entry){ .git_depth = change->git_depth });

	if (is_held(&draft, change->old) ||
	    (draft.state.content &&
	     content_begins_with(index->store, change->new.content, draft.state.content)))
		unlinkat(place.folder, DRAFT, 0);
}
