#include "toolworker/host/keeper/git.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "common/files.h"
#include "common/text.h"

/* As is_git_directory() in git's setup.c, but it reads nothing, so that it errs towards yes. */
bool git_is_directory(int fd)
{
	struct stat head;

	return fstatat(fd, "HEAD", &head, AT_SYMLINK_NOFOLLOW) == 0 && !S_ISDIR(head.st_mode) &&
	       ((name_exists(fd, "objects") && name_exists(fd, "refs")) ||
	        name_exists(fd, "commondir"));
}

bool git_makes_directory(const char *name)
{
	for (const char *const *part = WORDS("HEAD", "objects", "refs", "commondir"); *part; part++)
		if (g_ascii_strcasecmp(name, *part) == 0)
			return true;
	return false;
}

const char *git_name(const char *path, int depth)
{
	const char *name = strchr(path, '\0');

	for (; depth > 1 && name > path; depth--)
		for (name--; name > path && name[-1] != '/';)
			name--;
	return name;
}

char *git_directory(const char *path, int depth)
{
	const char *name = git_name(path, depth);

	return g_strndup(path, name - path - (*name && name > path));
}

static bool begins_with_any(const char *name, const char *const *folders)
{
	for (; *folders; folders++)
		if (g_str_has_prefix(name, *folders) && strchr("/", name[strlen(*folders)]))
			return true;
	return false;
}

/* Any folder can be made to look like a git directory, and that must not hide its other files. */
bool git_is_internal(const char *path, int depth)
{
	if (depth < 2)
		return false;

	const char *name = git_name(path, depth);
	g_autofree char *directory = git_directory(path, depth);

	return g_str_has_suffix(directory, ".git") || strstr(directory, ".git/modules/") ||
	       g_str_has_suffix(name, "HEAD") ||
	       begins_with_any(name, WORDS("objects", "refs", "logs", "info", "hooks", "branches",
	                                   "worktrees", "config", "description", "packed-refs"));
}

bool git_is_object(const char *path, int depth)
{
	const char *name = git_name(path, depth);

	return begins_with_any(name, WORDS("objects", "lfs/objects", "annex/objects")) &&
	       !g_str_has_prefix(name, "objects/info/") && !strstr(name, "multi-pack-index");
}

bool git_is_ref(const char *path, int depth)
{
	const char *name = git_name(path, depth);

	return begins_with_any(name, WORDS("refs", "packed-refs", "HEAD")) ||
	       (depth == 4 && g_str_has_prefix(name, "worktrees/") &&
	        g_str_has_suffix(name, "/HEAD"));
}

/* The stash's log is the list of stashes. */
bool git_is_trace(const char *path, int depth)
{
	const char *name = git_name(path, depth);

	return git_is_internal(path, depth) && !text_equal(name, "logs/refs/stash") &&
	       begins_with_any(name, WORDS("logs", "ORIG_HEAD", "FETCH_HEAD", "COMMIT_EDITMSG"));
}

char *git_title(const char *name)
{
	if (g_str_has_prefix(name, "worktrees/") && g_str_has_suffix(name, "/HEAD"))
		return g_strdup_printf("worktree %.*s", (int)strcspn(strchr(name, '/') + 1, "/"),
		                       strchr(name, '/') + 1);
	for (const char *const *prefix = WORDS("refs/heads/", "refs/remotes/", "refs/"); *prefix;
	     prefix++)
		if (g_str_has_prefix(name, *prefix))
			return g_strdup(name + strlen(*prefix));
	return g_strdup(text_equal(name, "HEAD")          ? name
	                : text_equal(name, "index")       ? "what is staged"
	                : text_equal(name, "config")      ? "its configuration"
	                : text_equal(name, "packed-refs") ? "its list of refs"
	                : g_str_has_prefix(name, "logs/") ? "its reflog"
	                                                  : "its own data");
}

bool git_is_index(const char *path, int depth)
{
	const char *name = git_name(path, depth);

	return text_equal(name, "index") ||
	       (g_str_has_prefix(name, "worktrees/") && g_str_has_suffix(name, "/index"));
}

bool git_is_lock(const char *path, int depth)
{
	return (g_str_has_suffix(path, ".lock") || g_str_has_suffix(path, "/gc.pid")) &&
	       git_is_internal(path, depth);
}

enum {
	HEADER_SIZE = 12,
	MTIME_AT = 8,
	MODE_AT = 24,
	STAT_SIZE = 40,
	EXTENDED = 0x40, /* in the first byte of an entry's flags */
};

static uint32_t number_at(const unsigned char *bytes)
{
	uint32_t number;

	memcpy(&number, bytes, sizeof number);
	return GUINT32_FROM_BE(number);
}

/* Returns its length, or 0 if it does not fit. In version 4 it says how much to cut off the last
 * entry's path, and what to add. */
static size_t read_entry(const unsigned char *entry, size_t left, uint32_t version, size_t id_size,
                         GString *path)
{
	size_t name = STAT_SIZE + id_size + 2, cut = version == 4 ? 0 : path->len;

	if (name > left)
		return 0;
	name += entry[name - 2] & EXTENDED ? 2 : 0;
	for (bool more = version == 4; more && name < left; name++) {
		more = entry[name] & 0x80;
		cut = (cut + (entry[name] & 0x7f) + more) << (more ? 7 : 0);
	}

	const unsigned char *end = name < left ? memchr(entry + name, '\0', left - name) : NULL;
	size_t length = !end ? 0 : version == 4 ? end - entry + 1 : (end - entry + 8) & ~7;

	if (!length || length > left || cut > path->len || path->len - cut > PATH_MAX)
		return 0;
	g_string_append(g_string_truncate(path, path->len - cut), (const char *)entry + name);
	return length;
}

static void add_folders(GHashTable *folders, const char *path)
{
	g_autofree char *folder = g_strdup(path);
	char *end = strrchr(folder, '/');

	for (end = end && end[1] != '.' ? end : NULL; end; end = strrchr(folder, '/')) {
		*end = '\0';
		if (!g_hash_table_add(folders, g_strdup(folder)))
			break;
	}
}

static bool parse(const unsigned char *at, size_t left, size_t id_size, struct git_index *index)
{
	g_autoptr(GChecksum) sum = g_checksum_new(G_CHECKSUM_SHA256);
	uint32_t version = number_at(at + 4), count = number_at(at + 8);
	g_autoptr(GString) path = g_string_new(NULL);
	size_t length = HEADER_SIZE;

	index->newest = 0;
	g_checksum_update(sum, at, length);
	for (at += length, left -= length + id_size; count > 0;
	     count--, at += length, left -= length) {
		if (!(length = read_entry(at, left, version, id_size, path)))
			return false;
		if (index->folders && path->len < PATH_MAX)
			add_folders(index->folders, path->str);
		index->newest = MAX(index->newest, number_at(at + MTIME_AT));
		g_checksum_update(sum, at + MODE_AT, sizeof(uint32_t));
		g_checksum_update(sum, at + STAT_SIZE, length - STAT_SIZE);
	}
	for (; left >= 8 && (length = 8 + (size_t)number_at(at + 4)) <= left;
	     at += length, left -= length)
		if (!g_strv_contains(WORDS("TREE", "UNTR", "FSMN", "EOIE", "IEOT"),
		                     (char[]){ at[0], at[1], at[2], at[3], '\0' }))
			g_checksum_update(sum, at, length);
	g_checksum_get_digest(sum, index->digest, &(size_t){ HASH_SIZE });
	return left == 0 && version >= 2 && version <= 4;
}

/* The file does not say whether its ids are SHA-1's or SHA-256's, but only one of them adds up. */
bool git_index_parse(const GString *bytes, struct git_index *index)
{
	for (size_t id_size = 20; id_size <= 32; id_size += 12)
		if (bytes->len >= HEADER_SIZE + id_size && g_str_has_prefix(bytes->str, "DIRC") &&
		    parse((const unsigned char *)bytes->str, bytes->len, id_size, index))
			return true;
	return false;
}
