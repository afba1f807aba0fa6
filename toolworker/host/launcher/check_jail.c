/* toolworker --check-jail. It reads JSON, so it is a confined process of its own, and the launcher
 * is its child. */
#include "toolworker/host/launcher/check_jail.h"

#include <sys/socket.h>
#include <sys/wait.h>

#include "common/log.h"
#include "common/meta.h"
#include "common/rpc.h"
#include "common/text.h"
#include "policy/kernel/confine.h"

/* Other layers that are missing weaken the jail, but stop no call. */
static bool judge(json_t *diagnosis, GError **error)
{
	json_t *check;
	size_t i;

	json_array_foreach (json_object_get(diagnosis, "checks"), i, check)
		if (g_strv_contains(WORDS("jail", "audit log"),
		                    json_get_text(check, "name") ?: "") &&
		    !text_equal(json_get_text(check, "state"), "on"))
			return failure(error, "%s", json_get_text(check, "detail") ?: "");
	return true;
}

static bool examine(int socket, GError **error)
{
	g_autoptr(sd_event) loop = NULL;

	if (!confine(&(struct confinement){ .syscalls = SYSCALLS_FORK }, error) ||
	    !(sd_event_new(&loop) >= 0 || failure(error, "cannot make an event loop"))) {
		close(socket);
		return false;
	}

	g_autoptr(Rpc) rpc = rpc_new(loop, socket, socket, NULL, NULL, error);
	json_auto_t *diagnosis = rpc ? rpc_call(rpc, METHOD_DOCTOR, NULL, error) : NULL;

	return diagnosis && judge(diagnosis, error);
}

bool check_jail(GError **error)
{
	int pair[2] = { -1, -1 };
	pid_t child = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0 ? -1 : fork();
	auto_fd int ours = pair[0];
	auto_fd int theirs = pair[1];

	if (child < 0)
		return failure_errno(error, "cannot start a process");
	if (child == 0)
		return (dup2(theirs, STDIN_FILENO) >= 0 && dup2(theirs, STDOUT_FILENO) >= 0) ||
		       failure_errno(error, "dup2");
	release_fd(&theirs);

	bool works = examine(g_steal_fd(&ours), error);

	waitpid(child, NULL, 0);
	if (!works)
		log_event(EVENT_CANNOT_START, "%s", (*error)->message);
	_exit(works ? EXIT_DONE : EXIT_FAILED);
}
