/* The lookup process: finds out who a uid is, which a confined monitor cannot, and exits. It is
 * apart from the launcher because a directory service can be slow.
 * May touch:  all that its user may, since the user database may be anywhere.
 * Distrusts:  the monitor, from which it reads one uid. */
#include "toolworker/host/lookup/lookup.h"

#include <sys/socket.h>
#include <unistd.h>

#include "common/files.h"
#include "toolworker/shared/person.h"

void lookup_main(const Settings *settings, int monitor)
{
	uid_t uid;

	if (recv(monitor, &uid, sizeof uid, MSG_WAITALL) == sizeof uid) {
		struct person person = person_look_up(settings->config, uid);

		write_all(monitor, &person, sizeof person);
	}
	_exit(EXIT_DONE);
}
