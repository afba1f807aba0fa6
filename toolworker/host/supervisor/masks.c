/* Mounts over single paths. One is lost when the host replaces the file beneath it, so they need
 * looking after. */
#include <fcntl.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "common/files.h"
#include "common/scope.h"
#include "common/text.h"
#include "toolworker/host/supervisor/build.h"
#include "toolworker/host/supervisor/freeze.h"
#include "toolworker/host/supervisor/mounts.h"

#define CLOSED_FILE PRIVATE "/masks/file"
#define CLOSED_FOLDER PRIVATE "/masks/folder"

struct placed {
	char *path;
	enum mask_kind kind;
	char *stand_in; /* its file */
	int hidden;     /* the file beneath a stand-in, or -1 */
	struct stat guessed_at;
	bool lifted;
	bool is_workers; /* and so may be guessed at */
};

static bool mount_on(int place, int source)
{
	auto_fd int tree = source < 0 ? -1 : copy_tree(source, MOUNT_ATTR_RDONLY);

	return tree >= 0 && attach_tree(tree, place);
}

static bool mount_mask(struct placed *mask, const char *path, int place)
{
	struct stat status;

	if (fstat(place, &status) < 0)
		return false;
	if (mask->kind == MASK_READ_ONLY)
		return mount_on(place, place);

	bool stands_in = mask->kind == MASK_STAND_IN && S_ISREG(status.st_mode);
	auto_fd int source = open_place(AT_FDCWD, stands_in                 ? mask->stand_in
	                                          : S_ISDIR(status.st_mode) ? CLOSED_FOLDER
	                                                                    : CLOSED_FILE);

	release_fd(&mask->hidden);
	if (stands_in && mask->is_workers) {
		mask->hidden = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
		chmod(mask->stand_in,
		      (status.st_mode & ACCESSPERMS) | S_IRUSR); /* or git would see a change */
	}
	return mount_on(place, source);
}

/* A renamed folder would carry a secret out of sight. A folder cannot be renamed while anything is
 * mounted on it, in any view; and mounting in the view that commands use would stop files from
 * being renamed into and out of it. */
static bool pin_parents(const struct build *build, const char *path)
{
	bool in_workspace = path_is_within(path, build->plan->workspace);
	const char *base = in_workspace ? build->plan->workspace : build->plan->home;
	int underside = build->undersides[!in_workspace];

	if (!path_is_within(path, base) || !path[strlen(base)])
		return true;

	g_autofree char *parent = g_strdup(path + strlen(base) + 1);

	for (char *end; (end = strrchr(parent, '/'));) {
		*end = '\0';

		/* The home's second view stops where other mounts begin. */
		auto_fd int place = open_place(underside, parent);

		if (place < 0 ? in_workspace
		              : path_lacks_mount(underside, parent) && !mount_on(place, place))
			return false;
	}
	return true;
}

/* A mask that is standing may still have been moved, by the host, into a new folder. Pinning waits
 * for a restore, so that a mask that is lifted at once leaves its folders free. */
static bool apply(const struct build *build, struct placed *mask, bool standing, bool pins,
                  GError **error)
{
	/* For a link, it is the target that needs the mask. */
	g_autofree char *path = realpath(mask->path, NULL);
	auto_fd int place = path ? open_place(AT_FDCWD, path) : -1;

	if (place >= 0 && (standing || mount_mask(mask, path, place)) &&
	    (!pins || pin_parents(build, path)))
		return true;
	return errno == ENOENT || errno == ENOTDIR ||
	       failure_errno(error, "cannot protect %s", mask->path);
}

bool restore_masks(struct build *build, GError **error)
{
	for (size_t i = 0; i < build->masks->len; i++) {
		struct placed *mask = build->masks->pdata[i];

		if (!mask->lifted &&
		    !apply(build, mask, !path_lacks_mount(AT_FDCWD, mask->path), true, error))
			return false;
	}
	return true;
}

static struct placed *find(const struct build *build, const char *path)
{
	for (size_t i = 0; i < build->masks->len; i++)
		if (text_equal(((struct placed *)build->masks->pdata[i])->path, path))
			return build->masks->pdata[i];
	return NULL;
}

/* For a path that has a mask already, only a stand-in's text changes. */
static bool add(struct build *build, const struct mask *wanted, size_t length, bool is_workers,
                GError **error)
{
	struct placed *mask = find(build, wanted->path);
	bool standing = mask && !mask->lifted && !path_lacks_mount(AT_FDCWD, mask->path);

	if (!mask) {
		if (build->masks->len >= 2 * MOST_MASKS)
			return failure(error, "the worker asked for too many masks");
		mask = g_new(struct placed, 1);
		*mask = (struct placed){ g_strdup(wanted->path), wanted->kind,
			                 g_strdup_printf(PRIVATE "/masks/%u", build->masks->len),
			                 -1, .is_workers = is_workers };
		g_ptr_array_add(build->masks, mask);
	}
	mask->lifted = false;

	auto_fd int file =
		mask->kind == MASK_STAND_IN
			? open(mask->stand_in, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644)
			: -1;

	if (mask->kind == MASK_STAND_IN && (file < 0 || !write_all(file, wanted->text, length)))
		return failure_errno(error, "cannot make a stand-in for %s", mask->path);
	return apply(build, mask, standing, !is_workers, error);
}

static bool is_at_its_path(const struct placed *mask)
{
	struct stat ours, there;

	return stat(mask->stand_in, &ours) == 0 && lstat(mask->path, &there) == 0 &&
	       ours.st_dev == there.st_dev && ours.st_ino == there.st_ino;
}

static bool guess(struct placed *mask, const char *text, size_t length)
{
	g_autofree char *held = g_malloc(length + 1);
	struct stat now;

	if (!mask || mask->lifted || fstat(mask->hidden, &now) < 0 ||
	    (now.st_ino == mask->guessed_at.st_ino &&
	     memcmp(&now.st_ctim, &mask->guessed_at.st_ctim, sizeof now.st_ctim) == 0))
		return false;
	mask->guessed_at = now;
	mask->lifted = now.st_nlink > 0 &&
	               pread(mask->hidden, held, length + 1, 0) == (ssize_t)length &&
	               memcmp(held, text, length) == 0 && is_at_its_path(mask) &&
	               umount2(mask->path, MNT_DETACH | UMOUNT_NOFOLLOW) == 0;
	explicit_bzero(held, length + 1);
	return mask->lifted;
}

static bool remember(struct build *build, const char *path, GError **error)
{
	GPtrArray *known = build->jail.remembered;

	if (known->len >= MOST_MASKS ||
	    g_ptr_array_find_with_equal_func(known, path, g_str_equal, NULL))
		return true;
	g_ptr_array_add(known, g_strdup(path));
	return write_all(build->remembered, path, strlen(path) + 1) ||
	       failure_errno(error, "cannot note that %s is a secret", path);
}

bool take_mask_request(struct build *build, const char *request, size_t length, char *answer,
                       GError **error)
{
	const char *path = request + 1, *text = path + strlen(path) + 1;
	size_t text_length = MAX(request + length - text, 0);

	*answer = 0;
	if (!build->plan->namespaces)
		return true;
	switch (*request) {
	case MASK_GUESS:
		*answer = guess(find(build, path), text, text_length);
		return true;
	case MASK_REMEMBER:
		return remember(build, path, error);
	case MASK_REFRESH:
		refresh_caches(build);
		return true;
	case FREEZE_BIND:
	case FREEZE_ON:
	case FREEZE_OFF:
	case FREEZE_UNBIND:
		*answer = take_freeze_request(build, request);
		return *request != FREEZE_UNBIND || restore_masks(build, error);
	case MASK_UNREADABLE:
	case MASK_STAND_IN:
	case MASK_READ_ONLY:
		return add(build, &(struct mask){ (char *)path, *request, (char *)text },
		           text_length, true, error);
	default:
		return restore_masks(build, error);
	}
}

/* Those in the project are for the worker to find, since that means reading what is there. */
bool place_masks(struct build *build, GError **error)
{
	const GPtrArray *planned = build->plan->masks;

	if (mkdir(CLOSED_FOLDER, 0) < 0 || mknod(CLOSED_FILE, S_IFREG, 0) < 0)
		return failure_errno(error, PRIVATE);
	for (size_t i = 0; i < planned->len; i++) {
		const struct mask *mask = planned->pdata[i];

		if (!add(build, mask, mask->text ? strlen(mask->text) : 0, false, error))
			return false;
	}
	return true;
}
