/* The keeper: watches the workspace, keeps its checkpoints, undoes calls and repairs guarded paths.
 * May touch:  the workspace and its repository, as their owner, and the store, which it opens
 *             before it is confined.
 * Distrusts:  all in the workspace. It follows no link there.
 * If subverted, it can spoil the workspace, its secrets and its checkpoints, but it cannot use the
 * network, alter the audit log or run a program. */
#include "toolworker/host/keeper/keeper.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include "common/files.h"
#include "common/socket.h"
#include "common/text.h"
#include "policy/kernel/confine.h"
#include "toolworker/host/keeper/changesets.h"
#include "toolworker/host/keeper/clients.h"
#include "toolworker/host/keeper/guard.h"
#include "toolworker/host/keeper/restore.h"
#include "toolworker/host/keeper/rewind.h"
#include "toolworker/host/keeper/summary.h"

enum {
	HEAD_START_US = 500 * 1000, /* before files are read, since a client that only reads may be
	                               gone by then */
	SLICE_US = 250 * 1000,      /* of the first checkpoint, between reports of its progress */
	JOBS_INTERVAL_US = 200 * 1000, /* between looks at what background jobs do */
	POLLING_SHARE = 5, /* without inotify, those take one part in this of the time */
	QUIET_US = 2 * G_USEC_PER_SEC, /* without a change, which ends a step */
	LONGEST_STEP_US = 60 * G_USEC_PER_SEC,
	PRUNE_AFTER_BYTES = 256 << 20,
};

static struct keeper *the_keeper;
static int the_launcher;

/* Monitors that are still in the queue hear why too. The next call orders a new keeper. */
G_NORETURN static void give_up(const char *why)
{
	char tag;
	int socket;

	report("%s", why);
	if (the_keeper->index.store)
		database_abandon(the_keeper->index.store->db);
	shutdown(the_launcher, SHUT_RD);
	while (socket_receive_fd(the_launcher, &tag, &socket))
		client_add(the_keeper, socket);
	clients_notify(the_keeper, "failed", why);
	_exit(EXIT_FAILED);
}

static bool workspace_was_replaced(const struct index *index)
{
	struct stat ours, named;

	if (stat(index->settings->plan->workspace, &named) < 0)
		return errno == ENOENT;
	return fstat(index->top, &ours) == 0 &&
	       (ours.st_dev != named.st_dev || ours.st_ino != named.st_ino);
}

/* The store goes with the path, so it must learn no more of the old folder. Nor may a changeset
 * stay open, which would make all in the new folder a tool's doing. */
G_NORETURN static void leave_old_workspace(struct keeper *keeper)
{
	changesets_close_own(keeper->index.store);
	store_commit(keeper->index.store);
	clients_notify(keeper, "replaced", "");
	give_up("the workspace has been removed or replaced; try again");
}

/* Guards come before the other files, which may take long to read or fill the disk. */
static bool look(struct keeper *keeper, const char *urgent, int64_t deadline)
{
	struct index *index = &keeper->index;
	g_autoptr(GArray) doubts = changes_new();

	if (workspace_was_replaced(index))
		leave_old_workspace(keeper);
	rewind_recover(index);
	changesets_load_running(index);
	index_scan(index, urgent);
	guards_review(index, doubts);

	g_autofree char *in_doubt = summarize_notes(doubts, true);

	if (in_doubt) {
		clients_report_doubt(keeper, in_doubt);
		index_notice(
			index,
			"A toolworker died while a tool was running, and guarded paths have changed since. "
			"That may be the tool's doing or the user's, so they were left; check them: %s",
			in_doubt);
	}
	if (!index_read(index, deadline))
		return false;
	if (!index->guards_only)
		changesets_close_abandoned(index);
	return true;
}

bool keeper_begin(struct keeper *keeper, const char *urgent, GError **error)
{
	if (!store_begin(keeper->index.store, error))
		return false;
	store_settle(keeper->index.store);
	look(keeper, urgent, urgent && !keeper->ready ? 0 : INT64_MAX);
	keeper_hurry(keeper);
	return true;
}

static void set_enabled(sd_event_source *source, bool enabled)
{
	sd_event_source_set_enabled(source, enabled ? SD_EVENT_ON : SD_EVENT_OFF);
}

void keeper_commit(struct keeper *keeper)
{
	struct index *index = &keeper->index;
	Store *store = index->store;
	bool has_jobs = clients_follow_jobs(keeper);

	set_enabled(keeper->events, has_jobs && !watch_why_blind(index->watch));
	set_enabled(keeper->polling, has_jobs && watch_why_blind(index->watch));
	if (index->discarded->len > 0) {
		store_commit(store);
		restore_discard(index);
	}
	if (keeper->ready &&
	    (store->has_orphans || store->unswept > MIN(store->max_size / 16, PRUNE_AFTER_BYTES)))
		changesets_prune(index);
	store_end(store);
	clients_flush(keeper);
}

void keeper_hurry(struct keeper *keeper)
{
	keeper->reads_from = 0;
	if (!keeper->ready)
		sd_event_source_set_time(keeper->first_checkpoint, 0);
}

void keeper_end_if_idle(struct keeper *keeper)
{
	if (keeper->dismissed && keeper->clients->len == 0)
		sd_event_exit(keeper->loop, 0);
}

G_NORETURN static void leave(struct keeper *keeper)
{
	/* Its clients only read, so none was told. */
	for (size_t i = 0; i < keeper->index.notices->len; i++)
		report("%s", (char *)keeper->index.notices->pdata[i]);
	watch_abandon(keeper->index.watch);
	if (keeper->ready)
		store_leave(keeper->index.store);
	_exit(EXIT_DONE);
}

/* A client that only read must not wait for a scan that it never needed. SQLite rolls back. */
static void leave_if_deserted(void)
{
	if (clients_have_left(the_keeper) &&
	    recv(the_launcher, &(char){ 0 }, 1, MSG_PEEK | MSG_DONTWAIT) == 0)
		leave(the_keeper);
}

/* A monitor that has outlived its keeper must have time to claim its calls, or what they did would
 * only be in doubt. */
static bool has_unfinished_work(const Store *store)
{
	return query_number(store->db, "SELECT 1 FROM changesets WHERE keeper IS NOT NULL"
	                               "  UNION ALL SELECT 1 FROM pending");
}

static int await_head_start(struct keeper *keeper)
{
	set_enabled(keeper->first_checkpoint, true);
	return sd_event_source_set_time(keeper->first_checkpoint, keeper->reads_from);
}

static int build_first_checkpoint(sd_event_source *source, uint64_t now G_GNUC_UNUSED, void *data)
{
	struct keeper *keeper = data;
	struct index *index = &keeper->index;
	Store *store = index->store;
	bool only_scans = g_get_monotonic_time() < keeper->reads_from;
	g_autoptr(GError) error = NULL;

	if (!store_begin(store, &error))
		give_up(error->message);
	if (only_scans && has_unfinished_work(store)) {
		store_end(store);
		return await_head_start(keeper);
	}
	if (keeper->is_slow)
		store_hasten(store);
	index->on_folder = leave_if_deserted;
	keeper->ready = look(keeper, NULL, only_scans ? 0 : g_get_monotonic_time() + SLICE_US);
	index->on_folder = NULL;
	if (keeper->ready) {
		store_settle(store);
		execute(store->db, "UPDATE changesets SET early = 0 WHERE keeper = ?",
		        NUMBER(store->keeper));
		changesets_prune(index);
	}
	keeper_commit(keeper);
	set_enabled(source, !keeper->ready);
	if (keeper->ready) {
		clients_resume(keeper);
		return 0;
	}
	if (only_scans)
		return await_head_start(keeper);
	keeper->is_slow = true;

	int left = g_tree_nnodes(index->unread);
	g_autofree char *text = g_strdup_printf("Making the first checkpoint: %d file%s to go\n",
	                                        left, plural(left));

	clients_notify(keeper, "progress", text);
	return 0;
}

static int on_quiet(sd_event_source *source G_GNUC_UNUSED, uint64_t now G_GNUC_UNUSED, void *data)
{
	struct keeper *keeper = data;

	keeper->step_ends_by = 0;
	if (clients_take_steps(keeper) && keeper_begin(keeper, NULL, NULL)) {
		clients_cut_steps(keeper);
		keeper_commit(keeper);
	}
	return 0;
}

/* Without inotify it is never seen to be quiet, so each step is of the longest. */
static void await_quiet(struct keeper *keeper)
{
	int64_t now = g_get_monotonic_time();

	keeper->step_ends_by = keeper->step_ends_by ?: now + LONGEST_STEP_US;
	sd_event_source_set_time(keeper->quiet,
	                         watch_why_blind(keeper->index.watch)
	                                 ? keeper->step_ends_by
	                                 : MIN(now + QUIET_US, keeper->step_ends_by));
	sd_event_source_set_enabled(keeper->quiet, SD_EVENT_ONESHOT);
}

/* If another keeper has the store and is stuck, the next time will do. */
static void look_at_jobs(struct keeper *keeper)
{
	keeper->index.guards_only = true;

	bool began = keeper->ready && keeper_begin(keeper, NULL, NULL);

	keeper->index.guards_only = false;
	if (began)
		keeper_commit(keeper);
	if (began && clients_take_steps(keeper))
		await_quiet(keeper);
}

static int on_events(sd_event_source *source G_GNUC_UNUSED, int fd G_GNUC_UNUSED,
                     uint32_t events G_GNUC_UNUSED, void *keeper)
{
	look_at_jobs(keeper);
	return 0;
}

static int on_poll(sd_event_source *source, uint64_t now G_GNUC_UNUSED, void *keeper)
{
	int64_t began = g_get_monotonic_time();

	look_at_jobs(keeper);
	return sd_event_source_set_time(
		source,
		began + MAX((g_get_monotonic_time() - began) * POLLING_SHARE, JOBS_INTERVAL_US));
}

static int on_launcher(sd_event_source *source, int fd, uint32_t events G_GNUC_UNUSED, void *data)
{
	struct keeper *keeper = data;
	char tag;
	int socket;

	keeper->dismissed = !socket_receive_fd(fd, &tag, &socket);
	if (keeper->dismissed)
		sd_event_source_set_enabled(source, SD_EVENT_OFF);
	else if (socket >= 0)
		client_add(keeper, socket);
	keeper_end_if_idle(keeper);
	return 0;
}

static bool watch(struct keeper *keeper, int launcher, GError **error)
{
	sd_event *loop = keeper->loop;
	int inotify = watch_fd(keeper->index.watch);
	int r = sd_event_add_io(loop, NULL, launcher, EPOLLIN, on_launcher, keeper);

	if (r >= 0)
		r = sd_event_add_time(loop, &keeper->first_checkpoint, CLOCK_MONOTONIC, 0, 1,
		                      build_first_checkpoint, keeper);
	if (r >= 0) /* it gives way to messages */
		r = sd_event_source_set_priority(keeper->first_checkpoint, SD_EVENT_PRIORITY_IDLE);
	if (r >= 0)
		r = sd_event_add_time(loop, &keeper->polling, CLOCK_MONOTONIC, 0, 1, on_poll,
		                      keeper);
	if (r >= 0)
		r = sd_event_add_time(loop, &keeper->quiet, CLOCK_MONOTONIC, UINT64_MAX, 0,
		                      on_quiet, keeper);
	/* Without inotify, a descriptor that is never readable stands in. */
	if (r >= 0)
		r = sd_event_add_io(loop, &keeper->events,
		                    inotify >= 0 ? inotify : eventfd(0, EFD_CLOEXEC), EPOLLIN,
		                    on_events, keeper);
	if (r >= 0)
		r = sd_event_source_set_ratelimit(keeper->events, JOBS_INTERVAL_US, 1);
	if (r < 0)
		return failure(error, "cannot make an event loop: %s", g_strerror(-r));
	set_enabled(keeper->events, false);
	set_enabled(keeper->polling, false);
	return true;
}

static Store *open_store(const Settings *settings, GError **error)
{
	g_autofree char *folder = g_build_filename(settings->config->state_dir, "undo", NULL);
	g_autofree char *key = workspace_key(settings->plan->workspace);
	/* A store that follows only guarded paths would mislead a keeper that follows all. */
	g_autofree char *path = g_strconcat(
		folder, "/", key, settings->config->undo.enabled ? "" : "-guards", ".sqlite", NULL);

	return make_private_folder(folder, error)
	               ? store_open(path, settings->config->undo.max_size, give_up, error)
	               : NULL;
}

static bool prepare(struct keeper *keeper, const Settings *settings, GError **error)
{
	const Plan *plan = settings->plan;
	int top = open(plan->workspace, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (top < 0 || fchdir(top) < 0)
		return failure_errno(error, "cannot open %s", plan->workspace);

	int repository =
		plan->repository ? open(plan->repository, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;

	if (plan->repository && repository < 0)
		return failure_errno(error, "cannot open %s", plan->repository);

	Store *store = open_store(settings, error);

	/* So that what an undo makes belongs to the workspace's owner. */
	if (!store || !become_user(plan->owner, plan->group, error))
		return false;
	index_init(&keeper->index, settings, store, top, repository);
	signal(SIGIO, SIG_IGN); /* which the holder of a lease is sent */
	return confine(&(struct confinement){ .write = WORDS(".", plan->repository),
	                                      .syscalls = SYSCALLS_FILES | SYSCALLS_OPENAT2 },
	               error);
}

void keeper_main(const Settings *settings, int launcher)
{
	struct keeper keeper = { .clients = g_ptr_array_new(),
		                 .reads_from = g_get_monotonic_time() + HEAD_START_US };
	g_autoptr(GError) error = NULL;

	the_keeper = &keeper;
	the_launcher = launcher;
	if (sd_event_new(&keeper.loop) < 0)
		_exit(EXIT_FAILED);
	if (!prepare(&keeper, settings, &error) || !watch(&keeper, launcher, &error))
		give_up(error->message);
	sd_event_loop(keeper.loop);
	leave(&keeper);
}
