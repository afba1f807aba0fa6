/* Where a jail's home and temporary files lie on the host, if anywhere. */
#include "toolworker/shared/home.h"

#include <sys/socket.h>

#include "common/files.h"
#include "common/scope.h"
#include "common/text.h"
#include "toolworker/host/supervisor/build.h"

enum {
	LONGEST_MEMORY = 1 << 20
};

static bool recall_secrets(struct build *build, GError **error)
{
	g_autofree char *path = g_build_filename(build->plan->state, "secrets", NULL);
	g_autoptr(GString) list = NULL;

	if (!make_private_folder(build->plan->state, error))
		return false;
	build->remembered = open(path, O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
	if (build->remembered < 0 || !(list = read_up_to(build->remembered, LONGEST_MEMORY)))
		return failure_errno(error, "%s", path);
	for (size_t at = 0; at < list->len; at += strlen(list->str + at) + 1)
		g_ptr_array_add(build->jail.remembered, g_strdup(list->str + at));
	return true;
}

/* The monitor begins by saying whose jail this is. The lock stays open until the supervisor exits.
 */
bool open_home(struct build *build, GError **error)
{
	const Plan *plan = build->plan;
	g_autofree char *folder = NULL;
	int lock = -1, number = 1;
	uid_t user;

	if (recv(build->jail.monitor, &user, sizeof user, MSG_WAITALL) != sizeof user)
		return failure(error, "the monitor named no user");
	if (!recall_secrets(build, error))
		return false;
	if (!plan->keeps_home)
		return true;
	if (!home_open(plan, user, &folder, &lock, error))
		return false;
	if (!home_lock(lock, F_RDLCK, 0))
		return errno == EAGAIN ? failure(error, "it is being reset; try again")
		                       : failure_errno(error, "%s/lock", folder);
	/* Two overlays on one layer would corrupt it. */
	for (; !home_lock(lock, F_WRLCK, number); number++)
		if (errno != EAGAIN)
			return failure_errno(error, "%s/lock", folder);

	g_autofree char *layers = g_build_filename(folder, "layers", NULL);

	build->lasting_home = g_build_filename(folder, "home", NULL);
	build->layers = g_strdup_printf("%s/%d", layers, number);
	return home_make_folder(plan, build->lasting_home, error) &&
	       home_make_folder(plan, layers, error) &&
	       home_make_folder(plan, build->layers, error);
}

/* Without a mount namespace they must be real folders on the host. */
bool make_scratch(struct build *build, GError **error)
{
	g_autofree char *made = g_dir_make_tmp("agentd-jail-XXXXXX", error);
	struct jail *jail = &build->jail;

	if (!made)
		return false;
	build->scratch = path_resolve(made);
	jail->tmp = g_build_filename(build->scratch, "tmp", NULL);
	jail->home = build->lasting_home ? path_resolve(build->lasting_home)
	                                 : g_build_filename(build->scratch, "home", NULL);
	for (const char *const *path = WORDS(jail->tmp, jail->home, build->scratch); *path; path++)
		if (!home_make_folder(build->plan, *path, error))
			return false;
	return true;
}

bool set_environment(struct build *build, GError **error G_GNUC_UNUSED)
{
	struct jail *jail = &build->jail;

	jail->environment =
		g_environ_setenv(g_strdupv(build->plan->environment), "HOME", jail->home, false);
	jail->environment = g_environ_setenv(jail->environment, "TMPDIR", jail->tmp, false);
	return true;
}

void remove_scratch(const struct build *build)
{
	if (build->scratch)
		remove_tree(AT_FDCWD, build->scratch);
}
