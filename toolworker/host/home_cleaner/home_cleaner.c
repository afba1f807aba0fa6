/* The home cleaner: measures one user's lasting home, and removes it when they ask.
 * May touch:  that home, as the workspace's owner.
 * Distrusts:  all in it. It follows no link there.
 * If subverted, it can do to the home what a command can, and change the modes of its user's files.
 */
#include "toolworker/host/home_cleaner/home_cleaner.h"

#include <ftw.h>
#include <sys/socket.h>

#include "common/meta.h"
#include "common/text.h"
#include "toolworker/shared/home.h"
#include "toolworker/shared/orders.h"
#include "toolworker/shared/responder.h"

static int lock = -1;
static json_int_t bytes;

static int count(const char *path G_GNUC_UNUSED, const struct stat *status, int kind,
                 struct FTW *at G_GNUC_UNUSED)
{
	bytes += kind == FTW_NS ? 0 : status->st_blocks * 512;
	return 0;
}

static json_t *measure(void)
{
	bytes = 0;
	nftw(".", count, 16, FTW_PHYS);
	return json_pack("{s:I}", "bytes", bytes);
}

static void on_size(void *cleaner, json_t *id, json_t *params G_GNUC_UNUSED)
{
	rpc_reply(((struct responder *)cleaner)->monitor, id, measure());
}

static void on_reset(void *cleaner, json_t *id, json_t *params G_GNUC_UNUSED)
{
	Rpc *monitor = ((struct responder *)cleaner)->monitor;
	json_auto_t *before = measure();

	if (!home_lock(lock, F_WRLCK, 0))
		return rpc_refuse(
			monitor, id, RPC_REFUSED,
			"a conversation or program of yours is using the home; end it first");
	if (remove_tree(AT_FDCWD, "home") && remove_tree(AT_FDCWD, "layers"))
		rpc_reply(monitor, id, json_incref(before));
	else
		rpc_refuse(monitor, id, RPC_INTERNAL_ERROR, "cannot remove all of the home: %s",
		           g_strerror(errno));
	home_lock(lock, F_UNLCK, 0);
}

static bool enter(const Plan *plan, int monitor, GError **error)
{
	g_autofree char *folder = NULL;
	uid_t user;

	if (recv(monitor, &user, sizeof user, MSG_WAITALL) != sizeof user)
		return failure(error, "the monitor named no user");
	return home_open(plan, user, &folder, &lock, error) &&
	       (chdir(folder) == 0 || failure_errno(error, "%s", folder)) &&
	       become_user(plan->owner, plan->group, error);
}

void home_cleaner_main(const Settings *settings, int monitor)
{
	static const struct rpc_method methods[] = { { "size", on_size },
		                                     { METHOD_RESET_HOME, on_reset },
		                                     { 0 } };
	g_autoptr(GError) error = NULL;

	if (enter(settings->plan, monitor, &error))
		responder_main(
			settings, monitor,
			&(struct confinement){ .write = WORDS("."), .syscalls = SYSCALLS_FILES },
			methods);
	order_fail(monitor, error->message);
	_exit(EXIT_FAILED);
}
