#include "toolworker/host/keeper/summary.h"

#include "common/text.h"
#include "toolworker/host/keeper/git.h"

enum {
	MOST_NAMED = 10,
	MOST_EXPLAINED = 5,
	MOST_REFS = 4,
	MOST_REPOSITORIES = 3,
	LONGEST_NAME = 200,
	LARGEST_READ = 16 << 20,
	SHORT_ID = 7,
};

char change_letter(const struct change *change)
{
	return !change->old.mode ? 'A' : !change->new.mode ? 'D' : 'M';
}

static char *shortened(const char *path, const char *suffix)
{
	g_autofree char *name = text_printable(path);
	size_t length = text_cut(name, strlen(name), LONGEST_NAME);

	return g_strdup_printf("%.*s%s", (int)length, name, name[length] ? "…" : suffix);
}

static const char *slash_for(const struct change *change)
{
	return S_ISDIR(change->new.mode ?: change->old.mode) ? "/" : "";
}

char *change_name(const struct change *change)
{
	g_autofree char *name = text_printable(change->path);

	return g_strconcat(name, slash_for(change), NULL);
}

static bool is_the_users(const struct change *change, void *unused G_GNUC_UNUSED)
{
	return change->note || !(git_is_internal(change->path, change->git_depth) ||
	                         strstr(change->path, ".git/modules/"));
}

static bool is_notable(const struct change *change, void *parents)
{
	return (change->old.mode && change->new.mode) ||
	       !S_ISDIR(change->old.mode | change->new.mode) ||
	       !g_hash_table_contains(parents, change->path);
}

void changes_keep_notable(GArray *changes)
{
	g_autoptr(GHashTable) parents =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

	changes_keep_only(changes, is_the_users, NULL);
	for_each_change (change, changes)
		g_hash_table_add(parents, path_parent(change->path));
	changes_keep_only(changes, is_notable, parents);
}

/* Adds the change to a list, unless that is long enough. */
static void list_change(GString *list, size_t *count, const struct change *change,
                        const char *label)
{
	g_autofree char *name =
		*count < MOST_NAMED ? shortened(change->path, slash_for(change)) : NULL;

	if (name)
		g_string_append_printf(list, "%s%s%s", *count ? ", " : "", label, name);
	++*count;
}

static const char *end_list(GString *list, size_t count)
{
	if (count > MOST_NAMED)
		g_string_append_printf(list, ", and %zu more", count - MOST_NAMED);
	return list->str;
}

static void add_part(GString *text, const char *format, ...) G_GNUC_PRINTF(2, 3);
static void add_part(GString *text, const char *format, ...)
{
	g_autofree char *part = FORMAT_ARGUMENTS(format);

	g_string_append_printf(text, "%s%s", text->len ? "; " : "", part);
}

char *summarize(const GArray *notable, const char *git)
{
	g_autoptr(GString) all = g_string_new(NULL), untracked = g_string_new(NULL);
	GString *text = g_string_new(NULL);
	size_t count = 0, untracked_count = 0;

	for_each_change (change, notable) {
		list_change(all, &count, change, (char[]){ change_letter(change), ' ', '\0' });
		if (change_skip(change))
			list_change(untracked, &untracked_count, change, "");
	}
	if (count)
		add_part(text, "changed %zu file%s: %s", count, plural(count),
		         end_list(all, count));
	if (untracked_count)
		add_part(text, "undo does not track %s", end_list(untracked, untracked_count));
	if (git)
		add_part(text, "%s", git);
	return g_string_free(text, text->len == 0);
}

char *summarize_notes(const GArray *changes, bool guard)
{
	GString *text = g_string_new(NULL);
	size_t most = guard ? MOST_EXPLAINED : MOST_NAMED;

	for (size_t i = 0; i < MIN(changes->len, most); i++) {
		const struct change *change = &g_array_index(changes, struct change, i);
		g_autofree char *name = shortened(change->path, slash_for(change));

		add_part(text, guard ? "%s (guard %s)" : "%s: %s", name, change->note);
	}
	if (changes->len > most)
		add_part(text, "and %zu more", changes->len - most);
	return g_string_free(text, text->len == 0);
}

/* One repository's part of the changes, as it was before them or after. */
struct side {
	Store *store;
	const GArray *changes;
	const char *directory;
	bool is_new;
};

static GString *read_side(const struct side *side, const char *name)
{
	g_autofree char *path = path_join(side->directory, name);
	const struct change *change = changes_find(side->changes, path);
	struct state state = !change        ? entry_load(side->store, path).state
	                     : side->is_new ? change->new
	                                    : change->old;

	return content_bytes(side->store, state.content, LARGEST_READ) ?: g_string_new(NULL);
}

static char *short_target(char *text)
{
	g_strchomp(text);
	return g_str_has_prefix(text, "ref: ") ? git_title(text + strlen("ref: "))
	                                       : g_strndup(text, SHORT_ID);
}

/* Where each packed ref leads. Their names join `names`. */
static GHashTable *read_packed_refs(const struct side *side, GTree *names)
{
	GHashTable *targets = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	g_autoptr(GString) text = read_side(side, "packed-refs");

	for (char *rest = text->str, *line; (line = strsep(&rest, "\n"));) {
		const char *name = g_ascii_isxdigit(*line) ? strchr(line, ' ') : NULL;

		if (name)
			g_hash_table_insert(targets, g_strdup(name + 1), g_strndup(line, SHORT_ID));
		if (name && names)
			path_set_add(names, name + 1);
	}
	return targets;
}

static char *target_of(const struct side *side, GHashTable *packed, const char *name)
{
	g_autoptr(GString) loose = read_side(side, name);

	return loose->len ? short_target(loose->str) : g_strdup(g_hash_table_lookup(packed, name));
}

static void describe_refs(GString *text, const struct side *old, const struct side *new,
                          GTree *names)
{
	bool repacked = g_tree_remove(names, "packed-refs");
	g_autoptr(GHashTable) packed_then = read_packed_refs(old, repacked ? names : NULL);
	g_autoptr(GHashTable) packed_now = read_packed_refs(new, repacked ? names : NULL);
	size_t moved = 0;

	for_each_node (node, names) {
		const char *name = g_tree_node_key(node);
		g_autofree char *then = target_of(old, packed_then, name),
				*now = target_of(new, packed_now, name);

		if (text_equal(then, now) || moved++ >= MOST_REFS)
			continue;

		g_autofree char *title = git_title(name);

		if (then && now)
			add_part(text, "%.100s: %.100s to %.100s", title, then, now);
		else
			add_part(text, "%.100s: %s", title, now ? "created" : "deleted");
	}
	if (moved > MOST_REFS)
		add_part(text, "%zu more ref%s", moved - MOST_REFS, plural(moved - MOST_REFS));
}

/* The reflog says what each move of HEAD was. */
static size_t count_commits(const struct side *old, const struct side *new)
{
	g_autoptr(GString) then = read_side(old, "logs/HEAD"), now = read_side(new, "logs/HEAD");
	g_autofree char *path = path_join(old->directory, "logs/HEAD");
	const struct change *change = changes_find(old->changes, path);
	size_t count = 0;

	/* One that had been expired, and has come back, tells of old commits. */
	if (!change || (change->old.mode && then->len == 0) ||
	    !g_str_has_prefix(now->str, then->str))
		return 0;
	for (const char *at = now->str + then->len; (at = strchr(at, '\t')); at++)
		count += g_str_has_prefix(at, "\tcommit") ||
		         g_str_has_prefix(at, "\tcherry-pick") || g_str_has_prefix(at, "\trevert");
	return count;
}

static char *describe_repository(Store *store, const GArray *changes, const char *directory,
                                 GTree *names)
{
	struct side old = { store, changes, directory, false },
		    new = { store, changes, directory, true };
	bool staged = g_tree_remove(names, "index"), configured = g_tree_remove(names, "config");
	g_autoptr(GString) text = g_string_new(NULL);
	size_t commits = count_commits(&old, &new);

	describe_refs(text, &old, &new, names);
	if (commits)
		add_part(text, "%zu commit%s", commits, plural(commits));
	if (staged && text->len == 0)
		add_part(text, "what is staged");
	if (configured)
		add_part(text, "its configuration");
	return text_printable(text->len ? text->str : "its own data");
}

static char *repository_title(const char *directory)
{
	g_autofree char *folder = text_equal(path_name(directory), ".git") ? path_parent(directory)
	                                                                   : g_strdup(directory);
	const char *module = g_strrstr(folder, ".git/modules/");
	g_autofree char *name = shortened(module ? module + strlen(".git/modules/") : folder, "");

	if (module)
		return g_strconcat("git in submodule ", name, NULL);
	return *name ? g_strconcat("git in ", name, NULL) : g_strdup("git");
}

char *summarize_git(Store *store, const GArray *changes)
{
	/* For each git directory, the names in it that tell of something. */
	g_autoptr(GTree) repositories = path_set_new();
	g_autoptr(GPtrArray) owned = g_ptr_array_new_with_free_func((GDestroyNotify)g_tree_unref);
	GString *text = g_string_new(NULL);
	size_t count = 0;

	for_each_change (change, changes) {
		if (!git_is_internal(change->path, change->git_depth))
			continue;

		g_autofree char *directory = git_directory(change->path, change->git_depth);
		const char *name = git_name(change->path, change->git_depth);
		GTree *names = g_tree_lookup(repositories, directory);

		if (changes_find(changes, directory)) /* it has come or gone whole, and is listed */
			continue;
		if (!names) {
			g_ptr_array_add(owned, names = path_set_new());
			g_tree_insert(repositories, g_strdup(directory), names);
		}
		if (git_is_ref(change->path, change->git_depth) ||
		    g_strv_contains(WORDS("index", "config"), name))
			path_set_add(names, name);
	}
	for_each_node (node, repositories) {
		if (count++ >= MOST_REPOSITORIES)
			continue;

		g_autofree char *title = repository_title(g_tree_node_key(node));
		g_autofree char *what = describe_repository(store, changes, g_tree_node_key(node),
		                                            g_tree_node_value(node));

		add_part(text, "%s: %s", title, what);
	}
	if (count > MOST_REPOSITORIES)
		add_part(text, "and %zu more", count - MOST_REPOSITORIES);
	return g_string_free(text, text->len == 0);
}
