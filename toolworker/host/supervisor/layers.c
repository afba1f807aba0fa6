/* Keeps the layers over the user's caches from hiding what the user has done since. */
#include <fcntl.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "common/scope.h"
#include "common/text.h"
#include "toolworker/host/supervisor/build.h"
#include "toolworker/shared/home.h"

static int open_folder(int parent, const char *name)
{
	return openat(parent, name, O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

static bool is_later(const struct timespec *a, const struct timespec *b)
{
	return a->tv_sec != b->tv_sec ? a->tv_sec > b->tv_sec : a->tv_nsec > b->tv_nsec;
}

/* It goes only where both have a folder, so what only jails have fetched costs nothing. */
static void drop_outdated_in(int upper, int lower)
{
	g_autoptr(DIR) listing = fdopendir(open_folder(upper, "."));
	struct stat ours, users;

	for (struct dirent *entry; listing && (entry = readdir(listing));) {
		const char *name = entry->d_name;

		if (text_equal(name, ".") || text_equal(name, "..") ||
		    fstatat(lower, name, &users, AT_SYMLINK_NOFOLLOW) < 0 ||
		    fstatat(upper, name, &ours, AT_SYMLINK_NOFOLLOW) < 0)
			continue;

		auto_fd int above = open_folder(upper, name);
		auto_fd int below = open_folder(lower, name);

		/* What a jail has deleted comes back: these two marks are how an overlay hides it.
		 */
		if (above >= 0 && below >= 0) {
			fremovexattr(above, "user.overlay.opaque");
			drop_outdated_in(above, below);
		} else if (S_ISCHR(ours.st_mode) || is_later(&users.st_ctim, &ours.st_ctim)) {
			remove_tree(upper, name);
		}
	}
}

void drop_outdated(const char *upper, const char *lower)
{
	auto_fd int above = open_folder(AT_FDCWD, upper);
	auto_fd int below = open_folder(AT_FDCWD, lower);

	drop_outdated_in(above, below);
}

static char *old_marks_of(const char *cache)
{
	g_autofree char *key = workspace_key(cache);

	return g_strconcat(LAYERS "/", key, ".work.old", NULL);
}

void set_marks_aside(const char *cache, const char *work)
{
	g_autofree char *marks = g_build_filename(work, "work", NULL);
	g_autofree char *aside = old_marks_of(cache);

	remove_tree(AT_FDCWD, aside);
	rename(marks, aside);
}

void remove_marks(const struct build *build)
{
	for (size_t i = 0; i < build->plan->caches->len; i++) {
		const struct exposure *cache = build->plan->caches->pdata[i];
		g_autofree char *aside = old_marks_of(cache->target);

		remove_tree(AT_FDCWD, aside);
	}
}

/* An overlay remembers that a name was missing, until it is reconfigured, though to no change. */
void refresh_caches(const struct build *build)
{
	for (size_t i = 0; i < build->mounts->len; i++) {
		const struct mount *mount = &g_array_index(build->mounts, struct mount, i);
		auto_fd int context =
			mount->overlay >= 0
				? fspick(mount->overlay, "", FSPICK_EMPTY_PATH | FSPICK_CLOEXEC)
				: -1;

		if (context >= 0)
			fsconfig(context, FSCONFIG_CMD_RECONFIGURE, NULL, NULL, 0);
	}
}
