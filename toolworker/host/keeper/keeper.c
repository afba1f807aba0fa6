/* The keeper: watches the workspace, keeps its checkpoints, undoes calls and repairs guarded paths.
 * May touch:  the workspace, as its owner, and the store, which it opens before it is confined.
 * Distrusts:  all in the workspace. It follows no link there.
 * If subverted, it can spoil the workspace, its secrets and its checkpoints, but it cannot use the
 * network, alter the audit log or run a program. */
#include "toolworker/host/keeper/keeper.h"

#include <fcntl.h>
#include <grp.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include "common/files.h"
#include "common/socket.h"
#include "common/text.h"
#include "policy/kernel/confine.h"
#include "toolworker/host/keeper/clients.h"
#include "toolworker/host/keeper/rewind.h"
#include "toolworker/host/keeper/steps.h"

enum {
	SLICE_US = 100 * 1000, /* of the first checkpoint, between reports of its progress */
	NEWS_INTERVAL_US = 200 * 1000, /* between looks at what background jobs do */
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
	shutdown(the_launcher, SHUT_RD);
	while (socket_receive_fd(the_launcher, &tag, &socket))
		client_add(the_keeper, socket);
	clients_notify(the_keeper, "failed", why);
	_exit(EXIT_FAILED);
}

static bool workspace_was_replaced(const struct mirror *mirror)
{
	struct stat ours, named;

	if (stat(mirror->settings->plan->workspace, &named) < 0)
		return errno == ENOENT;
	return fstat(mirror->top, &ours) == 0 &&
	       (ours.st_dev != named.st_dev || ours.st_ino != named.st_ino);
}

/* The store goes with the path, so it must learn no more of the old folder. Nor may a step stay
 * open, which would make all in the new folder a tool's doing. */
G_NORETURN static void leave_old_workspace(struct keeper *keeper)
{
	steps_close_own(keeper->mirror.store);
	store_commit(keeper->mirror.store);
	clients_notify(keeper, "replaced", "");
	give_up("the workspace has been removed or replaced; try again");
}

static bool catch_up(struct keeper *keeper, int64_t deadline)
{
	struct mirror *mirror = &keeper->mirror;

	store_begin(mirror->store);
	if (workspace_was_replaced(mirror))
		leave_old_workspace(keeper);
	rewind_recover(mirror);
	if (!mirror_update(mirror, deadline))
		return false;
	if (!mirror->glancing)
		steps_close_abandoned(mirror);
	return true;
}

void keeper_begin(struct keeper *keeper)
{
	catch_up(keeper, INT64_MAX);
}

void keeper_commit(struct keeper *keeper)
{
	struct mirror *mirror = &keeper->mirror;

	if (sd_event_source_get_enabled(keeper->news, NULL) > 0 && !clients_check_jobs(keeper))
		sd_event_source_set_enabled(keeper->news, SD_EVENT_OFF);
	if (mirror->bytes_read > MIN(mirror->max_size / 16, PRUNE_AFTER_BYTES))
		steps_prune(mirror);
	store_commit(mirror->store);
}

void keeper_end_if_idle(struct keeper *keeper)
{
	if (keeper->dismissed && keeper->clients->len == 0)
		sd_event_exit(keeper->loop, 0);
}

static int build_first_checkpoint(sd_event_source *source, void *data)
{
	struct keeper *keeper = data;
	struct mirror *mirror = &keeper->mirror;

	keeper->ready = catch_up(keeper, g_get_monotonic_time() + SLICE_US);
	if (keeper->ready)
		steps_prune(mirror);
	store_commit(mirror->store);
	sd_event_source_set_enabled(source, keeper->ready ? SD_EVENT_OFF : SD_EVENT_ON);
	/* From now on it gives way to messages. */
	sd_event_source_set_priority(source, SD_EVENT_PRIORITY_IDLE);
	if (keeper->ready) {
		clients_resume(keeper);
		return 0;
	}

	int left = g_tree_nnodes(mirror->unread);
	g_autofree char *text = g_strdup_printf("Making the first checkpoint: %d file%s to go\n",
	                                        left, plural(left));

	clients_notify(keeper, "progress", text);
	return 0;
}

static int on_news(sd_event_source *source G_GNUC_UNUSED, int fd G_GNUC_UNUSED,
                   uint32_t events G_GNUC_UNUSED, void *data)
{
	struct keeper *keeper = data;

	keeper->mirror.glancing = true;
	keeper_begin(keeper);
	keeper->mirror.glancing = false;
	keeper_commit(keeper);
	return 0;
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
	int news = watch_fd(keeper->mirror.watch);
	int r = sd_event_add_io(keeper->loop, NULL, launcher, EPOLLIN, on_launcher, keeper);
	sd_event_source *first;

	if (r >= 0)
		r = sd_event_add_defer(keeper->loop, &first, build_first_checkpoint, keeper);
	if (r >= 0)
		r = sd_event_source_set_priority(first, SD_EVENT_PRIORITY_IMPORTANT);
	/* Without inotify, a descriptor that is never readable stands in. */
	if (r >= 0)
		r = sd_event_add_io(keeper->loop, &keeper->news,
		                    news >= 0 ? news : eventfd(0, EFD_CLOEXEC), EPOLLIN, on_news,
		                    keeper);
	if (r >= 0)
		r = sd_event_source_set_ratelimit(keeper->news, NEWS_INTERVAL_US, 1);
	if (r >= 0)
		r = sd_event_source_set_enabled(keeper->news, SD_EVENT_OFF);
	return r >= 0 || failure(error, "cannot make an event loop: %s", g_strerror(-r));
}

static Store *open_store(const Settings *settings, GError **error)
{
	g_autofree char *folder = g_build_filename(settings->config->state_dir, "undo", NULL);
	g_autofree char *key = workspace_key(settings->plan->workspace);
	/* A store that follows only guarded paths would mislead a keeper that follows all. */
	g_autofree char *path = g_strconcat(
		folder, "/", key, settings->config->undo.enabled ? "" : "-guards", ".sqlite", NULL);

	return make_private_folder(folder, error) ? store_open(path, give_up, error) : NULL;
}

/* So that what an undo makes belongs to the workspace's owner. */
static bool leave_root(const Plan *plan, GError **error)
{
	return geteuid() != 0 ||
	       ((plan->owner == 0 || setgroups(0, NULL) == 0) &&
	        setresgid(plan->group, plan->group, plan->group) == 0 &&
	        setresuid(plan->owner, plan->owner, plan->owner) == 0) ||
	       failure_errno(error, "cannot become user %u", plan->owner);
}

static bool prepare(struct keeper *keeper, const Settings *settings, GError **error)
{
	const Plan *plan = settings->plan;
	int top = open(plan->workspace, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (top < 0 || fchdir(top) < 0)
		return failure_errno(error, "cannot open %s", plan->workspace);

	Store *store = open_store(settings, error);

	if (!store || !leave_root(plan, error))
		return false;
	mirror_init(&keeper->mirror, settings, store, top);
	return confine(&(struct confinement){ .write = WORDS("."),
	                                      .syscalls = SYSCALLS_FILES | SYSCALLS_OPENAT2 },
	               error);
}

void keeper_main(const Settings *settings, int launcher)
{
	struct keeper keeper = { .clients = g_ptr_array_new() };
	g_autoptr(GError) error = NULL;

	the_keeper = &keeper;
	the_launcher = launcher;
	if (sd_event_new(&keeper.loop) < 0)
		_exit(EXIT_FAILED);
	if (!prepare(&keeper, settings, &error) || !watch(&keeper, launcher, &error))
		give_up(error->message);
	sd_event_loop(keeper.loop);
	_exit(EXIT_DONE);
}
