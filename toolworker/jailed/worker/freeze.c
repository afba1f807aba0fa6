#include "toolworker/jailed/worker/freeze.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "common/json.h"
#include "policy/guards.h"
#include "toolworker/jailed/worker/masks.h"
#include "toolworker/shared/walk/walk.h"

enum {
	MOST_ENTRIES = 2000 /* a larger folder is someone's place of work */
};

/* A guess. If it is wrong, the user's changes are in doubt as they are anywhere else. */
static bool may_leave_jobs(const char *command, const json_t *arguments)
{
	for (const char *at = command; (at = strchr(at, '&')); at++)
		if (at > command && !strchr("&<>|", at[-1]) && at[1] != '&' && at[1] != '>')
			return true;
	return json_is_true(json_object_get(arguments, "background"));
}

/* A file could still be written under its other name. */
static enum walk_action look_for_links(const struct walk_entry *entry, void *data)
{
	struct stat status;
	int *left = data;

	if (entry->type != DT_DIR &&
	    (fstatat(entry->folder, entry->name, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
	     status.st_nlink > 1))
		*left = 0;
	return --*left < 0 ? WALK_STOP : WALK_ENTER;
}

static void on_unreadable(const char *path G_GNUC_UNUSED, int cause G_GNUC_UNUSED, void *left)
{
	*(int *)left = -1;
}

struct search {
	const struct jail *jail;
	const Policy *policy;
	const char *command, *cwd; /* a folder that they name may be the job's to write */
};

static enum walk_action bind_if_guarded(const struct walk_entry *entry, void *data)
{
	const struct search *search = data;
	int left = MOST_ENTRIES;
	struct walk inside = { search->jail->workspace, entry->name,   1,
		               look_for_links,          on_unreadable, &left };
	struct stat status;

	if (entry->type == DT_DIR && !entry->is_git &&
	    guard_looks_into(search->policy, entry->name) &&
	    !strstr(search->command, entry->name) && !strstr(search->cwd, entry->name) &&
	    fstatat(entry->folder, entry->name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
	    walk_tree(&inside, NULL) && left >= 0 &&
	    mask_ask(search->jail, FREEZE_BIND, entry->name))
		json_object_set_new(search->jail->frozen, entry->name, json_integer(status.st_ino));
	return WALK_SKIP;
}

/* A descriptor from before the binding would get round it, so that needs an empty jail. A bound
 * folder cannot be renamed or removed, so it lasts no longer than the jobs. */
void freeze_lift(const struct jail *jail, const Policy *policy, Rpc *monitor, const char *command,
                 const json_t *arguments, bool is_alone)
{
	struct search search = { jail, policy, command, json_get_text(arguments, "cwd") ?: "" };

	if (json_object_size(jail->frozen) > 0) {
		rpc_notify(monitor, "frozen", json_object());
		mask_ask(jail, FREEZE_OFF, "");
		if (is_alone)
			mask_ask(jail, FREEZE_UNBIND, "");
	}
	if (!is_alone)
		return;
	json_object_clear(jail->frozen);
	if (command && jail->plan->namespaces && may_leave_jobs(command, arguments))
		walk_tree(&(struct walk){ jail->workspace, "", 1, bind_if_guarded, NULL, &search },
		          NULL);
}

void freeze_apply(const struct jail *jail, Rpc *monitor)
{
	if (json_object_size(jail->frozen) > 0 && mask_ask(jail, FREEZE_ON, ""))
		rpc_notify(monitor, "frozen", json_copy(jail->frozen));
}

char *freeze_explain(const struct jail *jail, const char *line)
{
	const char *name;
	json_t *inode;

	json_object_foreach (jail->frozen, name, inode)
		if (strstr(line, name))
			return g_strdup_printf(
				"While background jobs run, %s/ cannot be removed or renamed, and only a call can write in it. "
				"Stop them first, or name the folder in the command that starts them.",
				name);
	return NULL;
}
