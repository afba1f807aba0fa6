#include "toolworker/shared/person.h"

#include <grp.h>
#include <limits.h>
#include <pwd.h>
#include <sys/socket.h>

#include "common/files.h"
#include "common/scope.h"
#include "common/text.h"
#include "toolworker/shared/orders.h"

static bool is_in_any(const char *user, gid_t own_group, const char *const *names)
{
	g_autofree gid_t *groups = *names ? g_new(gid_t, NGROUPS_MAX) : NULL;
	int count = NGROUPS_MAX;

	if (!groups || getgrouplist(user, own_group, groups, &count) < 0)
		return false;
	for (; *names; names++) {
		const struct group *group = getgrnam(*names);

		for (int i = 0; group && i < count; i++)
			if (groups[i] == group->gr_gid)
				return true;
	}
	return false;
}

bool access_check_names(const Config *config, GError **error)
{
	const struct {
		const char *key;
		const char *const *names;
		bool are_groups;
	} lists[] = {
		{ "access.users", config->access.users },
		{ "access.agentd_user", WORDS(config->access.agentd_user) },
		{ "access.groups", config->access.groups, true },
		{ "access.auditors", WORDS(config->access.auditors), true },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
		for (const char *const *name = lists[i].names; *name; name++)
			/* A user who has no account is named by uid. */
			if (lists[i].are_groups
			            ? !getgrnam(*name)
			            : !getpwnam(*name) && (*name)[strspn(*name, G_CSET_DIGITS)])
				return failure(error, "%s: there is no %s named %s", lists[i].key,
				               lists[i].are_groups ? "group" : "user", *name);
	return true;
}

struct person person_look_up(const Config *config, uid_t uid)
{
	const struct passwd *entry = getpwuid(uid);
	g_autofree char *name = entry ? g_strdup(entry->pw_name) : g_strdup_printf("%u", uid);
	bool is_owner = uid == 0 || uid == geteuid(), is_known = entry != NULL;
	gid_t group = entry ? entry->pw_gid : 0;
	struct person person = {
		.uid = uid,
		.may_use = is_owner || g_strv_contains(config->access.users, name) ||
		           (is_known && is_in_any(name, group, config->access.groups)),
		.may_audit = is_owner ||
		             (is_known && is_in_any(name, group, WORDS(config->access.auditors))),
		.is_owner = is_owner,
		.is_agentd = text_equal(config->access.agentd_user, name),
	};

	g_strlcpy(person.name, name, sizeof person.name);
	return person;
}

bool person_ask(int launcher, uid_t uid, struct person *person, GError **error)
{
	auto_fd int socket = -1;

	return order_place(launcher, ORDER_PERSON, &socket, error) &&
	       ((write_all(socket, &uid, sizeof uid) &&
	         recv(socket, person, sizeof *person, MSG_WAITALL) == sizeof *person) ||
	        failure(error, "cannot look up user %u", uid));
}
