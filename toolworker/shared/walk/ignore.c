#include "toolworker/shared/walk/ignore.h"

#include <sys/stat.h>

#include "common/files.h"
#include "common/scope.h"
#include "common/text.h"
#include "toolworker/shared/walk/beneath.h"
#include "toolworker/shared/walk/wildcard.h"

enum {
	LONGEST_FILE = 1 << 20 /* the rest of an ignore file is not read */
};

struct rule {
	Wildcard *wildcard;
	struct ends ends; /* these rule out most names at a glance */
	bool negated, folders_only;
	bool anchored; /* matches the path from the rule's folder, and not just the last name */
};

/* The rules of one file, in front of those that it overrules. */
struct Ignore {
	Ignore *parent;
	size_t prefix; /* the length of the folder's path, with its slash */
	GArray *rules;
	bool everything; /* the folder is ignored, so no rule can bring back what it holds */
};

static void clear_rule(void *rule)
{
	wildcard_free(((struct rule *)rule)->wildcard);
}

static void clear_ignore(void *data)
{
	Ignore *ignore = data;

	g_array_unref(ignore->rules);
	g_clear_pointer(&ignore->parent, ignore_unref);
}

Ignore *ignore_ref(Ignore *ignore)
{
	return g_atomic_rc_box_acquire(ignore);
}

void ignore_unref(Ignore *ignore)
{
	g_atomic_rc_box_release_full(ignore, clear_ignore);
}

static bool drop_last(GString *line, char c)
{
	if (line->len == 0 || line->str[line->len - 1] != c)
		return false;
	g_string_truncate(line, line->len - 1);
	return true;
}

/* Keeps a space that is escaped. Fails on a backslash that escapes nothing, as git does. */
static bool drop_trailing_spaces(GString *line)
{
	size_t kept = 0;

	for (size_t i = 0; i < line->len; i++) {
		if (line->str[i] == ' ')
			continue;
		if (line->str[i] == '\\' && ++i == line->len)
			return false;
		kept = i + 1;
	}
	g_string_truncate(line, kept);
	return true;
}

static void add_rule(GArray *rules, GString *line)
{
	struct rule rule = { .negated = line->str[0] == '!' };

	drop_last(line, '\r');
	if (line->str[0] == '#' || !drop_trailing_spaces(line) || line->len == 0)
		return;
	rule.folders_only = drop_last(line, '/');

	const char *pattern = line->str + rule.negated;

	rule.anchored = strchr(pattern, '/');
	rule.wildcard = wildcard_new(pattern + (pattern[0] == '/'), DIALECT_GIT);
	rule.ends = wildcard_ends(rule.wildcard);
	g_array_append_val(rules, rule);
}

Ignore *ignore_parse(Ignore *parent, const char *folder, const char *text)
{
	Ignore *ignore = g_atomic_rc_box_new0(Ignore);
	g_auto(GStrv) lines = g_strsplit(text_skip_bom(text), "\n", -1);
	g_autoptr(GString) line = g_string_new(NULL);

	ignore->parent = parent ? ignore_ref(parent) : NULL;
	ignore->prefix = *folder ? strlen(folder) + 1 : 0;
	ignore->rules = g_array_new(false, false, sizeof(struct rule));
	g_array_set_clear_func(ignore->rules, clear_rule);
	for (size_t i = 0; lines[i]; i++)
		add_rule(ignore->rules, g_string_assign(line, lines[i]));
	return ignore;
}

/* Null unless it is a regular file that can be read. Of a huge one, the first lines. */
static char *read_rules(int folder, const char *name)
{
	auto_fd int fd = open_below(folder, name, 0);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0 || !S_ISREG(status.st_mode))
		return NULL;

	GString *text = g_string_new(NULL);
	size_t size = MIN(status.st_size, LONGEST_FILE);

	while (text->len < size && read_some(fd, text, size - text->len) > 0)
		continue;
	if (status.st_size > LONGEST_FILE)
		g_string_truncate(text, (strrchr(text->str, '\n') ?: text->str) - text->str);
	return g_string_free(text, false);
}

static Ignore *ignore_everything(Ignore *parent)
{
	if (parent->everything)
		return ignore_ref(parent);

	Ignore *ignore = ignore_parse(NULL, "", "");

	ignore->everything = true;
	return ignore;
}

/* A repository inside another one starts afresh. */
static Ignore *inherited_rules(Ignore *parent, int fd, const char *folder)
{
	struct stat status;

	if (parent && fstatat(fd, ".git", &status, AT_SYMLINK_NOFOLLOW) < 0)
		return ignore_ref(parent);

	g_autofree char *excluded = read_rules(fd, ".git/info/exclude");

	return ignore_parse(NULL, folder, excluded ?: "");
}

Ignore *ignore_inherit(Ignore *parent, const char *folder)
{
	return ignore_check(parent, folder, true) ? ignore_everything(parent) : ignore_ref(parent);
}

Ignore *ignore_enter(Ignore *parent, int fd, const char *folder)
{
	if (parent && ignore_check(parent, folder, true))
		return ignore_everything(parent);

	g_autoptr(Ignore) inherited = inherited_rules(parent, fd, folder);
	g_autofree char *own = read_rules(fd, ".gitignore");

	return own ? ignore_parse(inherited, folder, own) : g_steal_pointer(&inherited);
}

Ignore *ignore_load(int top, const char *folder)
{
	Ignore *ignore = ignore_enter(NULL, top, "");

	for (const char *end = folder; *end;) {
		end = strchrnul(end + 1, '/');

		g_autoptr(Ignore) parent = ignore;
		g_autofree char *path = g_strndup(folder, end - folder);
		auto_fd int fd = open_below(top, path, O_DIRECTORY);

		/* A folder that cannot be opened adds no rules, but may itself be ignored. */
		ignore = ignore_enter(parent, fd, path);
	}
	return ignore;
}

static bool could_match(const struct rule *rule, struct ends name, bool is_folder)
{
	return (!rule->ends.last || rule->ends.last == name.last) &&
	       (!rule->ends.first || rule->ends.first == name.first) &&
	       (is_folder || !rule->folders_only);
}

static enum ignored verdict(const struct rule *rule)
{
	if (rule->negated)
		return NOT_IGNORED;
	return wildcard_takes_all(rule->wildcard) ? IGNORED_BY_CATCH_ALL : IGNORED_BY_RULE;
}

/* The last rule that matches in the nearest file decides. */
enum ignored ignore_check(const Ignore *ignore, const char *path, bool is_folder)
{
	const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
	struct ends ends = { name[0], path[strlen(path) - 1] };

	for (; ignore; ignore = ignore->parent) {
		if (ignore->everything)
			return IGNORED_WITH_FOLDER;
		for (size_t i = ignore->rules->len; i-- > 0;) {
			const struct rule *rule = &g_array_index(ignore->rules, struct rule, i);

			if (could_match(rule, ends, is_folder) &&
			    wildcard_fits(rule->wildcard,
			                  rule->anchored ? path + ignore->prefix : name))
				return verdict(rule);
		}
	}
	return NOT_IGNORED;
}
