#include "toolworker/jailed/worker/secrets.h"

#include <fcntl.h>
#include <glob.h>
#include <stdalign.h>
#include <sys/inotify.h>
#include <sys/stat.h>

#include "common/files.h"
#include "common/text.h"
#include "toolworker/jailed/worker/masks.h"
#include "toolworker/jailed/worker/stand_in.h"
#include "toolworker/shared/home.h"
#include "toolworker/shared/walk/walk.h"

enum {
	MOST_TOLD = 3, /* of the secrets that one call makes */
	IDLE_INTERVAL_US = 250 * 1000,
};

/* A file whose reader is misled, and so must be told. */
struct stand_in_use {
	char *note;
	bool was_read, was_told;
};

struct Secrets {
	const struct jail *jail;
	const Policy *policy;
	int top;
	GPtrArray *repositories; /* null after the first search */

	int inotify;
	sd_event_source *events;
	bool has_jobs;
	GHashTable *folders;   /* the path of each watch, relative to the top */
	GHashTable *stand_ins; /* the struct stand_in_use of each watch */
	bool missed_events;    /* so only a search of everything will do */

	unsigned calls, writers; /* those that are running, and those of them that may write */
	GHashTable *harmless;    /* by path, the state in which a file was found to be no secret */
	GPtrArray *unrefined;    /* paths that have just got a stand-in */
	GPtrArray *made;         /* those that running calls have made, and so may go on using */
	GError *error;           /* the first; no call runs afterwards */
};

static char *state_of(const char *path)
{
	struct stat status = { 0 };

	stat(path, &status);
	return g_strdup_printf("%ju %jd.%ld", (uintmax_t)status.st_ino,
	                       (intmax_t)status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
}

/* As is_secret() takes it. */
static const char *for_matching(const Plan *plan, const char *path)
{
	size_t length = strlen(plan->workspace);

	return path_is_within(path, plan->workspace) && path[length] ? path + length + 1 : path;
}

static bool is_named_rebuildable(const Secrets *secrets, const char *name)
{
	return policy_is_rebuildable(secrets->policy, name) || text_equal(name, "site-packages");
}

static void place(Secrets *secrets, const char *path, enum mask_kind kind)
{
	g_auto(GStrv) names = g_strsplit(path + (path_is_within(path, secrets->jail->plan->top)
	                                                 ? strlen(secrets->jail->plan->top)
	                                                 : strlen(path)),
	                                 "/", -1);

	if (secrets->error)
		return;
	if (kind != MASK_STAND_IN)
		mask_place(secrets->jail, path, kind, NULL, &secrets->error);
	else if (stand_in_place(secrets->jail, path, &secrets->error))
		g_ptr_array_add(secrets->unrefined, g_strdup(path));
	/* A tool could have git ignore that folder, and then no search would go there. */
	for (char **name = names; kind != MASK_READ_ONLY && *name; name++)
		if (is_named_rebuildable(secrets, *name))
			return mask_remember(secrets->jail, path);
}

static void hide(Secrets *secrets, const char *path, bool is_folder)
{
	const Plan *plan = secrets->jail->plan;
	bool is_named = is_folder || is_named_secret(&plan->secrets, for_matching(plan, path));
	/* A mask goes where a link leads, and a tool could aim one at the shell. */
	g_autofree char *real = realpath(path, NULL);
	bool is_closed = !real && errno == EACCES && !g_file_test(path, G_FILE_TEST_IS_SYMLINK);

	if (is_closed)
		return place(secrets, path, MASK_UNREADABLE);
	if (!real || !path_is_within(real, plan->top) || path_is_within(plan->workspace, real))
		return;

	g_autofree char *state = state_of(real);

	if (secrets->writers > 0 && !is_named && !mask_at(secrets->jail, real)) {
		g_hash_table_insert(secrets->harmless, g_strdup(real), g_steal_pointer(&state));
		if (secrets->made->len < MOST_TOLD)
			g_ptr_array_add(secrets->made, g_steal_pointer(&real));
	} else if (is_named ? secrets->writers == 0
	                    : !text_equal(state, g_hash_table_lookup(secrets->harmless, real))) {
		place(secrets, real,
		      is_named || g_file_test(real, G_FILE_TEST_IS_DIR) ? MASK_UNREADABLE
		                                                        : MASK_STAND_IN);
	}
}

static bool has_hooks(const char *hooks)
{
	g_autoptr(GDir) listing = g_dir_open(hooks, 0, NULL);

	for (const char *name; listing && (name = g_dir_read_name(listing));)
		if (!g_str_has_suffix(name, ".sample"))
			return true;
	return false;
}

static void note_repository(Secrets *secrets, const char *path, bool is_own)
{
	g_autofree char *hooks = g_build_filename(path, "hooks", NULL);

	g_ptr_array_add(secrets->repositories, g_strdup(path));
	/* A mask would keep a scratch clone from being removed. */
	if (has_hooks(hooks) || (is_own && access(hooks, F_OK) == 0))
		place(secrets, hooks, MASK_READ_ONLY);
}

static void watch_folder(Secrets *secrets, const char *path, const char *below_top)
{
	int number = inotify_add_watch(secrets->inotify, path,
	                               IN_CREATE | IN_MOVED_TO | IN_CLOSE_WRITE | IN_ONLYDIR |
	                                       IN_DONT_FOLLOW | IN_EXCL_UNLINK);

	if (number >= 0)
		g_hash_table_insert(secrets->folders, GINT_TO_POINTER(number), g_strdup(below_top));
	else if (errno != ENOENT && errno != EACCES && errno != ENOTDIR)
		secrets->missed_events = true;
}

/* Builds and packages hold copies and fixtures, and a mask there would stop them being removed. */
static enum walk_action visit(const struct walk_entry *entry, void *data)
{
	Secrets *secrets = data;
	const Plan *plan = secrets->jail->plan;
	bool is_folder = entry->type == DT_DIR;

	if (!is_folder && !*plan->secrets.hide && !g_str_has_prefix(entry->name, ".env"))
		return WALK_SKIP; /* the usual case, and the one that must be quick */

	g_autofree char *path = g_build_filename(plan->top, entry->path, NULL);
	bool is_closed = is_folder && faccessat(entry->folder, entry->name, R_OK | X_OK, 0) < 0 &&
	                 errno == EACCES;
	struct stat status;

	/* A tool could open a closed folder of its user's, and read whatever secrets are there. */
	if (is_closed ? secrets->repositories && lstat(path, &status) == 0 &&
	                        status.st_uid == geteuid()
	              : is_secret(&plan->secrets, for_matching(plan, path), is_folder)) {
		hide(secrets, path, is_folder);
		return WALK_SKIP;
	}
	if (entry->is_git && is_folder && secrets->repositories)
		note_repository(secrets, path, text_equal(entry->path, ".git"));
	/* What jail.hide names is hidden wherever it lies. */
	if (!is_folder ||
	    (!*plan->secrets.hide &&
	     (entry->is_git || (is_named_rebuildable(secrets, entry->name) && walk_ignored(entry) &&
	                        !path_is_within(plan->workspace, path)))))
		return WALK_SKIP;
	watch_folder(secrets, path, entry->path);
	return WALK_ENTER;
}

static bool search(Secrets *secrets, const char *start, GError **error)
{
	return walk_tree(&(struct walk){ secrets->top, start, .visit = visit, .data = secrets },
	                 error);
}

static void search_all(Secrets *secrets)
{
	secrets->missed_events = secrets->inotify < 0;
	watch_folder(secrets, secrets->jail->plan->top, "");
	search(secrets, NULL, secrets->error ? NULL : &secrets->error);
}

static void take_change(Secrets *secrets, const char *folder, const struct inotify_event *event)
{
	g_autofree char *below_top = g_build_filename(folder, event->name, NULL);
	g_autofree char *path = g_build_filename(secrets->jail->plan->top, below_top, NULL);
	bool is_folder = event->mask & IN_ISDIR;
	g_autoptr(Ignore) rules = is_folder ? ignore_load(secrets->top, folder) : NULL;
	g_autofree char *parent = g_path_get_dirname(path);
	auto_fd int at = is_folder ? open(parent, O_PATH | O_CLOEXEC) : -1;
	struct walk_entry entry = { at,        event->name,
		                    below_top, is_folder ? DT_DIR : DT_REG,
		                    rules,     text_equal(event->name, ".git") };
	/* The user has renamed a secret, and its mask with it, which their next save would knock
	 * off. */
	bool is_moved = event->mask & IN_MOVED_TO && !is_folder && access(path, F_OK) == 0 &&
	                !path_lacks_mount(AT_FDCWD, path);

	if (is_moved && secrets->writers > 0)
		place(secrets, path, MASK_STAND_IN);
	else if (is_moved || g_hash_table_contains(secrets->harmless, path))
		hide(secrets, path, false);
	else if (visit(&entry, secrets) == WALK_ENTER)
		search(secrets, below_top, NULL);
}

static void take_event(Secrets *secrets, const struct inotify_event *event)
{
	void *number = GINT_TO_POINTER(event->wd);
	struct stand_in_use *use = g_hash_table_lookup(secrets->stand_ins, number);
	g_autofree char *folder = g_strdup(g_hash_table_lookup(secrets->folders, number));

	if (event->mask & IN_Q_OVERFLOW)
		secrets->missed_events = true;
	else if (event->mask & IN_IGNORED)
		g_hash_table_remove(secrets->folders, number);
	else if (use)
		use->was_read = true;
	else if (folder && event->len > 0)
		take_change(secrets, folder, event);
}

static void use_free(void *use)
{
	g_free(((struct stand_in_use *)use)->note);
	g_free(use);
}

/* Takes `note`. */
static void tell_reader(Secrets *secrets, const char *path, char *note)
{
	struct stand_in_use *use = g_memdup2(&(struct stand_in_use){ note }, sizeof *use);

	g_hash_table_insert(secrets->stand_ins,
	                    GINT_TO_POINTER(inotify_add_watch(secrets->inotify, path, IN_ACCESS)),
	                    use);
}

static bool git_lists(const Secrets *secrets, const char *path)
{
	const Plan *plan = secrets->jail->plan;
	const char *below_top = path + strlen(plan->top) + 1, *name = strrchr(path, '/') + 1;
	g_autofree char *folder = g_strndup(below_top, MAX(name - below_top - 1, 0));
	g_autoptr(Ignore) projects = ignore_load(secrets->top, folder);
	g_autoptr(Ignore) users =
		ignore_parse(NULL, "", json_get_text(plan->home_files, GIT_IGNORE_FILE) ?: "");

	return !ignore_check(projects, below_top, false) && !ignore_check(users, name, false);
}

static void refine(Secrets *secrets)
{
	const struct jail *jail = secrets->jail;

	for (size_t i = 0; i < secrets->unrefined->len && !secrets->error; i++) {
		const char *path = secrets->unrefined->pdata[i];
		enum stand_in kind =
			mask_at(jail, path) ? stand_in_refine(jail, path) : STAND_IN_NONE;
		g_autofree char *ignore_file = g_build_filename(jail->home, GIT_IGNORE_FILE, NULL);

		/* Of a stand-in too, so that a new search passes over it. */
		g_hash_table_insert(secrets->harmless, g_strdup(path), state_of(path));
		if (kind == STAND_IN_NONE || path_lacks_mount(AT_FDCWD, path))
			continue;
		tell_reader(
			secrets, path,
			g_strdup_printf(
				"%s is hidden from every tool, as a secret, so what was read is %s. The user can show it with jail.show.",
				path,
				kind == STAND_IN_COMMITTED
					? "the committed text, without the user's changes"
					: "a stand-in without its values"));
		if (kind == STAND_IN_COMMENT && git_lists(secrets, path))
			tell_reader(
				secrets, ignore_file,
				g_strdup_printf(
					"Here git neither lists nor adds hidden secrets, such as %s, though the project does not ignore it.",
					path));
	}
	g_ptr_array_set_size(secrets->unrefined, 0);
}

static void take_events(Secrets *secrets)
{
	alignas(struct inotify_event) char batch[32 << 10];
	const struct inotify_event *event;

	/* A batch that is not nearly full was the last; a busy job could supply more for ever. */
	for (ssize_t length = sizeof batch; length > (ssize_t)sizeof batch / 2;) {
		length = read(secrets->inotify, batch, sizeof batch);
		for (char *next = batch; next < batch + MAX(length, 0);
		     next += sizeof *event + event->len)
			take_event(secrets, event = (void *)next);
	}
}

static void catch_up(Secrets *secrets)
{
	if (!secrets->jail->plan->namespaces)
		return;
	take_events(secrets);
	if (secrets->missed_events)
		search_all(secrets);
	refine(secrets);
}

/* At once, since a background job may be watching for the same change. */
static int on_events(sd_event_source *source G_GNUC_UNUSED, int fd G_GNUC_UNUSED,
                     uint32_t events G_GNUC_UNUSED, void *data)
{
	Secrets *secrets = data;

	take_events(secrets);
	refine(secrets);
	return 0;
}

/* Many idle jails may share a workspace, and each write there would wake them all. */
static void set_pace(const Secrets *secrets)
{
	bool is_idle = secrets->calls == 0 && !secrets->has_jobs;

	if (secrets->events)
		sd_event_source_set_ratelimit(secrets->events, is_idle * IDLE_INTERVAL_US, is_idle);
}

void secrets_follow_jobs(Secrets *secrets, bool running)
{
	secrets->has_jobs = running;
	set_pace(secrets);
}

/* No walk goes outside the project, so glob() proposes the paths there. */
static void search_outside(Secrets *secrets, const char *pattern)
{
	const Plan *plan = secrets->jail->plan;
	glob_t found = { 0 };

	if (*pattern == '/' && glob(pattern, GLOB_PERIOD, NULL, &found) == 0)
		for (char **path = found.gl_pathv; *path; path++) {
			g_autofree char *normal = g_canonicalize_filename(*path, "/");

			if (text_equal(normal, *path) && !path_is_within(*path, plan->top) &&
			    is_secret(&plan->secrets, *path, true))
				place(secrets, *path, MASK_UNREADABLE);
		}
	globfree(&found);
}

static void search_first(Secrets *secrets)
{
	const struct jail *jail = secrets->jail;

	search_all(secrets);
	secrets->repositories = NULL;
	for (char **pattern = jail->plan->secrets.hide; *pattern; pattern++)
		search_outside(secrets, *pattern);
	for (size_t i = 0; i < jail->remembered->len; i++) {
		const char *path = jail->remembered->pdata[i];

		if (!mask_at(jail, path) &&
		    is_secret(&jail->plan->secrets, for_matching(jail->plan, path), false))
			hide(secrets, path, false);
	}
	refine(secrets);
}

Secrets *secrets_hide(const struct jail *jail, const Policy *policy, sd_event *loop,
                      GPtrArray *repositories, GError **error)
{
	Secrets *secrets = g_new(Secrets, 1);

	*secrets = (Secrets){
		jail,
		policy,
		.repositories = repositories,
		.folders = g_hash_table_new_full(NULL, NULL, NULL, g_free),
		.stand_ins = g_hash_table_new_full(NULL, NULL, NULL, use_free),
		.harmless = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
		.made = g_ptr_array_new_with_free_func(g_free),
		.unrefined = g_ptr_array_new_with_free_func(g_free),
	};
	if (!jail->plan->namespaces)
		return secrets;
	secrets->top = open(jail->plan->top, O_PATH | O_DIRECTORY | O_CLOEXEC);
	secrets->inotify = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
	if (secrets->inotify >= 0)
		sd_event_add_io(loop, &secrets->events, secrets->inotify, EPOLLIN, on_events,
		                secrets);
	set_pace(secrets);
	search_first(secrets);
	if (!secrets->error)
		return secrets;
	failure(error, "cannot hide secrets: %s", secrets->error->message);
	return NULL;
}

bool secrets_ensure(Secrets *secrets, GError **error)
{
	catch_up(secrets);
	return secrets->error ? failure(error, "cannot hide secrets: %s", secrets->error->message)
	                      : masks_ensure(secrets->jail, error);
}

bool secrets_begin_call(Secrets *secrets, bool may_write, GError **error)
{
	bool hidden = secrets_ensure(secrets, error);

	secrets->calls++;
	secrets->writers += may_write;
	set_pace(secrets);
	return hidden;
}

void secrets_end_call(Secrets *secrets, const struct tool *tool, bool failed, GPtrArray *notes)
{
	struct stand_in_use *use;
	GHashTableIter each;

	catch_up(secrets);
	secrets->calls--;
	secrets->writers -= !tool->read_only;
	set_pace(secrets);
	g_hash_table_iter_init(&each, secrets->stand_ins);
	while (g_hash_table_iter_next(&each, NULL, (void **)&use)) {
		if (use->was_read && (failed || !use->was_told))
			g_ptr_array_add(notes, g_strdup(use->note));
		use->was_told |= use->was_read;
		use->was_read = false;
	}
	for (size_t i = 0; i < secrets->made->len; i++)
		/* During a command, it could be the user who saved it. */
		if (tool->runs == RUNS_IN_WORKER && !tool->read_only && secrets->writers == 0 &&
		    secrets->jail->plan->keeps_home)
			stand_in_forgo(secrets->jail, secrets->made->pdata[i]);
		else if (stand_in_is_needed(secrets->jail->plan, secrets->made->pdata[i]))
			g_ptr_array_add(
				notes,
				g_strdup_printf(
					"Later conversations will hide %s from every tool, as a secret, unless the user names it in jail.show.",
					(char *)secrets->made->pdata[i]));
	g_ptr_array_set_size(secrets->made, 0);
}
