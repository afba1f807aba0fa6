#include "toolworker/jailed/worker/hints.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/statvfs.h>

#include "common/files.h"
#include "common/json.h"
#include "common/scope.h"
#include "common/text.h"
#include "toolworker/jailed/worker/freeze.h"

#define AROUND_PATHS " \t'\"`:,()"

enum {
	SHORT_OUTPUT = 1000, /* a success that prints more is likely to be quoting an error */
	MOST_LINES_EXAMINED = 20
};

static const struct mask *mask_named_in(const struct jail *jail, const char *line, bool hides)
{
	for (size_t i = 0; i < jail->masks->len; i++) {
		const struct mask *mask = jail->masks->pdata[i];

		if ((mask->kind != MASK_READ_ONLY) == hides &&
		    !g_str_has_suffix(mask->path, "/.git") &&
		    strstr(line, strrchr(mask->path, '/') + 1))
			return mask;
	}
	return NULL;
}

static char *explain_mask(const struct mask *mask)
{
	return g_strdup_printf(
		"%s is hidden from every tool, as a secret. The user can show it with jail.show%s.",
		mask->path,
		mask->kind == MASK_STAND_IN ? "" : ", or by taking it out of jail.hide");
}

/* Where the path's first link leads, if that is missing; otherwise the path. */
static char *through_link(const char *path)
{
	g_autofree char *part = g_strdup(path);

	for (char *end; access(part, F_OK) < 0 && (end = strrchr(part, '/')) > part; *end = '\0') {
		g_autofree char *target = link_target(AT_FDCWD, part),
				*folder = g_path_get_dirname(part);

		if (target)
			return g_canonicalize_filename(target, folder);
	}
	return g_strdup(path);
}

/* The first path in the line that leaves the workspace, and is neither the jail's own nor exposed.
 */
static char *outside_path(const struct jail *jail, const char *line)
{
	g_auto(GStrv) words = g_strsplit_set(line, AROUND_PATHS, -1);

	for (char **word = words; *word; word++) {
		g_autofree char *named = g_canonicalize_filename(*word, jail->plan->workspace);
		g_autofree char *path = through_link(named);

		if (!plan_exposure_of(jail->plan, path) && !path_is_within(path, "/proc") &&
		    (!path_is_within(path, jail->tmp) ||
		     path_is_within(jail->plan->workspace, jail->tmp)))
			return g_steal_pointer(&path);
	}
	return NULL;
}

static bool names_read_only_path(const struct jail *jail, const char *line)
{
	g_auto(GStrv) words = g_strsplit_set(line, AROUND_PATHS, -1);

	for (char **word = words; *word; word++) {
		const struct exposure *exposure = plan_exposure_of(jail->plan, *word);

		if (exposure && !(exposure->flags & EXPOSE_WRITABLE))
			return true;
	}
	return false;
}

static char *explain_missing(const struct jail *jail, const char *line)
{
	g_autofree char *path = jail->plan->namespaces ? outside_path(jail, line) : NULL;

	return path ? g_strdup_printf(
			      "The jail does not show the host's %s, if there is one. The user can add it to "
			      "jail.read or jail.write.",
			      path)
	            : NULL;
}

static char *explain_read_only(const struct jail *jail, const char *line)
{
	const struct mask *mask = mask_named_in(jail, line, false);
	const struct mask *secret = mask_named_in(jail, line, true);
	char *frozen = secret ? NULL : freeze_explain(jail, line);

	if (secret || frozen)
		return frozen ?: explain_mask(secret);
	if (mask && !g_str_has_suffix(mask->path, "/hooks"))
		return NULL; /* the plan has a sentence for it */
	if (mask)
		return g_strdup_printf(
			"%s is read-only in the jail, because the user's own git runs "
			"what it holds. Ask the user to make the change.",
			mask->path);
	if (jail->plan->read_only)
		return g_strdup(
			"The workspace is read-only, by the user's choice (jail.read_only).");
	if (!text_equal(jail->plan->top, jail->plan->workspace) && strstr(line, "unable to"))
		return g_strdup(
			"The repository beyond the workspace is read-only, so git could not change its files there, and may have stopped half-way. "
			"Do not commit that difference. Tell the user: if uncommitted work was lost, `agentctl undo` brings it back.");
	if (names_read_only_path(jail, line) && strstr(line, jail->home))
		return g_strdup(
			"The user's own programs and folders are read-only in the jail, even in $HOME. Install elsewhere, or the user can add the folder to jail.write.");
	return g_strdup(
		"Only the workspace, $TMPDIR and $HOME can be written in the jail. The user "
		"can add a folder to jail.write.");
}

static char *explain_denied(const struct jail *jail, const char *line)
{
	const struct mask *mask = mask_named_in(jail, line, true);
	g_autofree char *path = outside_path(jail, line);

	if (mask)
		return explain_mask(mask);
	if (jail->plan->namespaces)
		return NULL;
	if (path)
		return g_strdup_printf(
			"%s is outside the jail; scratch files belong in $TMPDIR. The "
			"user can add it to jail.read or jail.write.",
			path);
	return jail->plan->read_only || names_read_only_path(jail, line)
	               ? explain_read_only(jail, line)
	               : NULL;
}

static char *explain_busy(const struct jail *jail, const char *line)
{
	char *frozen = freeze_explain(jail, line);

	if (frozen || jail->masks->len == 0)
		return frozen;
	return g_strdup(
		"Hidden secrets, git's hooks and the folders that hold them cannot be renamed "
		"or removed from the jail. The user can do it, or show a secret with "
		"jail.show.");
}

static char *explain_network(const struct jail *jail, const char *line G_GNUC_UNUSED)
{
	if (!jail->plan->namespaces)
		return g_strdup("Under jail.isolation=landlock a command can open no socket.");
	if (jail->plan->network.enabled)
		return g_strdup(
			"The jail reaches allowed hosts by TCP alone. An IPv6 address needs a name, and DNS gives only addresses.");
	return g_strdup(
		"The jail has no network. The user can name hosts in network.allow, or with "
		"agentctl --allow-host.");
}

static char *explain_localhost(const struct jail *jail, const char *line)
{
	if (!jail->plan->namespaces || !(strstr(line, "localhost") || strstr(line, "127.0.0.1")))
		return NULL;
	return g_strdup(
		"The jail has its own localhost. If that server runs outside, the user can lead its port there with network.host_ports, or agentctl --host-port.");
}

static char *explain_ssh(const struct jail *jail, const char *line)
{
	if (!jail->plan->network.ssh_agent)
		return g_strdup(
			"The jail has none of the user's ssh keys or settings. The user can set network.ssh_agent.");
	if (strcasestr(line, "host key"))
		return g_strdup(
			"The jail has a copy of the user's known_hosts. Ask the user to connect once from outside, and then start a new conversation.");
	return g_strdup(
		"Only keys in the user's ssh-agent work in the jail. The user can add one with ssh-add.");
}

static char *explain_unimplemented(const struct jail *jail, const char *line)
{
	if (!jail->plan->namespaces && (strcasestr(line, "socket") || strstr(line, "Errno 38")))
		return explain_network(jail, line);
	return g_strdup("The jail allows only the system calls of ordinary programs: no mounts, "
	                "namespaces or kernel interfaces. No setting changes that.");
}

static char *explain_not_permitted(const struct jail *jail G_GNUC_UNUSED, const char *line)
{
	if (!strstr(line, "chmod") && !strstr(line, "permissions"))
		return NULL;
	return g_strdup(
		"The jail refuses to set the setuid bit, the setgid bit unless the workspace's folder has it, and to change files of "
		"other users. No setting changes that.");
}

static char *explain_no_space(const struct jail *jail, const char *line G_GNUC_UNUSED)
{
	struct statvfs workspace;

	if (!jail->plan->namespaces || fstatvfs(jail->workspace, &workspace) < 0 ||
	    workspace.f_bavail * workspace.f_frsize < 1 << 20)
		return NULL;
	return g_strdup_printf("The jail's /tmp holds %" PRId64 " MiB. Remove files "
	                       "there, or the user can raise jail.scratch_size.",
	                       jail->plan->scratch_size >> 20);
}

static char *explain_processes(const struct jail *jail, const char *line)
{
	if (!jail->plan->namespaces || (strcasestr(line, "read") && !strcasestr(line, "thread")))
		return NULL;
	return g_strdup_printf("The jail allows %" PRId64
	                       " processes and threads. The user can raise "
	                       "jail.max_processes.",
	                       jail->plan->max_processes);
}

static char *explain_open_files(const struct jail *jail, const char *line G_GNUC_UNUSED)
{
	return g_strdup_printf("A process in the jail may have %" PRId64
	                       " files open. The user can "
	                       "raise jail.max_open_files.",
	                       jail->plan->max_open_files);
}

static char *explain_killed(const struct jail *jail, const char *line)
{
	if (!jail->plan->max_memory || !(strstr(line, "Killed") || strstr(line, "SIGKILL")))
		return NULL;
	return g_strdup_printf("The jail's commands share %" PRId64
	                       " MiB of memory, and past that the "
	                       "largest is killed. The user can raise jail.max_memory.",
	                       jail->plan->max_memory >> 20);
}

static char *explain_worktree(const struct jail *jail G_GNUC_UNUSED, const char *line G_GNUC_UNUSED)
{
	return g_strdup(
		"The user's other worktrees are not shown in the jail: leave them alone, or the user can add one to jail.write.");
}

static char *explain_browser(const struct jail *jail G_GNUC_UNUSED, const char *line G_GNUC_UNUSED)
{
	return g_strdup(
		"A program cannot make a sandbox of its own in the jail, and needs none. Give Chromium --no-sandbox.");
}

static const struct {
	const char *words;
	char *(*explain)(const struct jail *jail, const char *line);
	bool is_rare; /* so it counts in a long output too, if a list or a pipe may hide a failure
	               */
} hints[] = {
	{ "No such file or directory", explain_missing },
	{ "does not appear to be a git repository", explain_missing },
	{ "Cannot find module", explain_missing },
	{ "alternate", explain_missing },
	{ UNSEEN_WORKTREE, explain_worktree },
	{ "validation failed, cannot", explain_worktree },
	{ "Read-only file system", explain_read_only, true },
	{ "Permission denied", explain_denied },
	{ "Device or resource busy", explain_busy },
	{ "Could not resolve", explain_network, true },
	{ "Name or service not known", explain_network, true },
	{ "Temporary failure in name resolution", explain_network, true },
	{ "Network is unreachable", explain_network, true },
	{ "getaddrinfo E", explain_network, true },
	{ "dial tcp: lookup", explain_network, true },
	{ "Connection refused", explain_localhost },
	{ "Failed to connect to", explain_localhost },
	{ "ECONNREFUSED", explain_localhost },
	{ "Permission denied (publickey", explain_ssh },
	{ "Host key verification failed", explain_ssh },
	{ "connection to your authentication agent", explain_ssh },
	{ "find key in agent", explain_ssh },
	{ "Function not implemented", explain_unimplemented },
	{ "Operation not permitted", explain_not_permitted },
	{ "No space left on device", explain_no_space },
	{ "Resource temporarily unavailable", explain_processes },
	{ "Cannot fork", explain_processes },
	{ "killed", explain_killed },
	{ "No usable sandbox", explain_browser },
	{ "SUID sandbox helper", explain_browser },
	{ "Too many open files", explain_open_files },
};

static char *find_hint(const struct jail *jail, const char *text, size_t which)
{
	const char *at = strcasestr(text, hints[which].words);

	for (int examined = 0; at && examined < MOST_LINES_EXAMINED; examined++) {
		const char *before = memrchr(text, '\n', at - text), *end = strchrnul(at, '\n');
		const char *start = before ? before + 1 : text;
		g_autofree char *line = g_strndup(start, end - start);
		char *hint = hints[which].explain(jail, line);

		if (hint)
			return hint;
		at = strcasestr(end, hints[which].words);
	}
	return NULL;
}

static bool has_word(const char *text, const char *word)
{
	for (const char *at = text; at && (at = strstr(at, word)); at++)
		if ((at == text || !g_ascii_isalnum(at[-1])) && !g_ascii_isalnum(at[strlen(word)]))
			return true;
	return false;
}

/* `errors` is null if the command succeeded, which another program of the same name may have. */
static void add_omissions(const Plan *plan, const char *command, const char *errors,
                          GPtrArray *notes)
{
	const char *word;
	json_t *note;

	json_object_foreach (plan->notes_by_word, word, note)
		if (has_word(command, word) || has_word(errors, word))
			g_ptr_array_add(notes, g_strdup(json_as_text(note)));
	for (char **name = plan->withheld_variables; errors && *name; name++)
		if (has_word(command, *name) || has_word(errors, *name))
			g_ptr_array_add(
				notes,
				g_strdup_printf(
					"The user's $%s is not set in the jail. They can pass it with jail.env.",
					*name));
}

void hints_add(const struct jail *jail, const struct tool *tool, const char *command,
               GPtrArray *notes, json_t *result)
{
	const char *text = json_get_text(result, "text") ?: "";
	bool succeeded = text_equal(json_get_text(result, "outcome"), OUTCOME_OK);

	if (tool->runs == RUNS_COMMANDS)
		add_omissions(jail->plan, command, succeeded ? NULL : text, notes);
	for (size_t i = 0; i < G_N_ELEMENTS(hints); i++)
		if (!succeeded || (tool->runs == RUNS_COMMANDS &&
		                   (strlen(text) <= SHORT_OUTPUT ||
		                    (hints[i].is_rare && strpbrk(command ?: "", ";|\n")))))
			g_ptr_array_add(notes, find_hint(jail, text, i));

	g_autoptr(GString) hinted = g_string_new(text);

	for (size_t i = 0; i < notes->len; i++) {
		g_autofree char *note = notes->pdata[i] ? text_printable(notes->pdata[i]) : NULL;

		if (note && !strstr(hinted->str, note))
			g_string_append_printf(hinted, "%s[jail: %s]\n",
			                       g_str_has_suffix(hinted->str, "\n") ? "" : "\n",
			                       note);
	}
	if (hinted->len > strlen(text))
		json_object_set_new(result, "text", json_from_text(hinted->str));
}
