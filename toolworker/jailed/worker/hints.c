#include "toolworker/jailed/worker/hints.h"

#include <inttypes.h>
#include <sys/statvfs.h>

#include "common/files.h"
#include "common/json.h"
#include "common/scope.h"
#include "common/text.h"

/* A longer output of a command that succeeded is more likely to be quoting these words. */
#define AROUND_PATHS " \t'\"`:,()"

enum {
	SHORT_OUTPUT = 1000,
	MOST_LINES_EXAMINED = 20
};

static const struct mask *mask_named_in(const struct jail *jail, const char *line, bool hides)
{
	for (size_t i = 0; i < jail->masks->len; i++) {
		const struct mask *mask = &g_array_index(jail->masks, struct mask, i);

		if (mask->hides == hides && strstr(line, strrchr(mask->path, '/') + 1))
			return mask;
	}
	return NULL;
}

/* The first absolute path in the line that is neither the jail's own nor exposed. */
static char *outside_path(const struct jail *jail, const char *line)
{
	g_auto(GStrv) words = g_strsplit_set(line, AROUND_PATHS, -1);

	for (char **word = words; *word; word++)
		if (**word == '/' && !plan_exposure_of(jail->plan, *word) &&
		    !path_is_within(*word, jail->tmp) && !path_is_within(*word, "/proc"))
			return g_strdup(*word);
	return NULL;
}

static bool names_read_only_path(const struct jail *jail, const char *line)
{
	g_auto(GStrv) words = g_strsplit_set(line, AROUND_PATHS, -1);

	for (char **word = words; *word; word++) {
		const struct exposure *exposure = plan_exposure_of(jail->plan, *word);

		if (exposure && !exposure->writable)
			return true;
	}
	return false;
}

static char *explain_missing(const struct jail *jail, const char *line)
{
	g_autofree char *path = jail->plan->namespaces ? outside_path(jail, line) : NULL;

	return path ? g_strdup_printf(
			      "The jail does not show the host's %s. The user can add it to "
			      "jail.read or jail.write.",
			      path)
	            : NULL;
}

static char *explain_read_only(const struct jail *jail, const char *line)
{
	const struct mask *mask = mask_named_in(jail, line, false);

	if (mask)
		return g_strdup_printf(
			"%s is read-only in the jail, because the user's own git runs "
			"what it holds. Ask the user to make the change.",
			mask->path);
	if (jail->plan->read_only)
		return g_strdup(
			"The workspace is read-only, by the user's choice (jail.read_only).");
	return g_strdup(
		"Only the workspace, $TMPDIR and $HOME can be written in the jail. The user "
		"can add a folder to jail.write.");
}

static char *explain_denied(const struct jail *jail, const char *line)
{
	const struct mask *mask = mask_named_in(jail, line, true);
	g_autofree char *path = outside_path(jail, line);

	if (mask)
		return g_strdup_printf(
			"%s is hidden from every tool, as a secret. The user can show it "
			"with jail.show, or by taking it out of jail.hide.",
			mask->path);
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

static char *explain_busy(const struct jail *jail, const char *line G_GNUC_UNUSED)
{
	if (jail->masks->len == 0)
		return NULL;
	return g_strdup(
		"Hidden secrets, git's hooks and the folders that hold them cannot be renamed "
		"or removed from the jail. The user can do it, or show a secret with "
		"jail.show.");
}

static char *explain_network(const struct jail *jail, const char *line G_GNUC_UNUSED)
{
	if (!jail->plan->namespaces)
		return g_strdup("Under jail.isolation=landlock a command can open no socket.");
	if (jail->plan->proxied)
		return g_strdup(
			"The jail reaches only the hosts in network.allow, and only through the "
			"proxy that $https_proxy names.");
	return g_strdup(
		"The jail has no network. The user can name hosts in network.allow, or with "
		"agentctl --allow-host.");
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
		"The jail refuses to set the setuid and setgid bits, and to change files of "
		"other users. No setting changes that.");
}

static char *explain_no_space(const struct jail *jail, const char *line G_GNUC_UNUSED)
{
	struct statvfs workspace;

	if (!jail->plan->namespaces || fstatvfs(jail->workspace, &workspace) < 0 ||
	    workspace.f_bavail * workspace.f_frsize < 1 << 20)
		return NULL;
	return g_strdup_printf("The jail's /tmp and $HOME each hold %" PRId64 " MiB. Remove files "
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

static const struct {
	const char *words;
	char *(*explain)(const struct jail *jail, const char *line);
} hints[] = {
	{ "No such file or directory", explain_missing },
	{ "Read-only file system", explain_read_only },
	{ "Permission denied", explain_denied },
	{ "Device or resource busy", explain_busy },
	{ "Could not resolve", explain_network },
	{ "Name or service not known", explain_network },
	{ "Temporary failure in name resolution", explain_network },
	{ "Network is unreachable", explain_network },
	{ "getaddrinfo E", explain_network },
	{ "dial tcp: lookup", explain_network },
	{ "Function not implemented", explain_unimplemented },
	{ "Operation not permitted", explain_not_permitted },
	{ "No space left on device", explain_no_space },
	{ "Resource temporarily unavailable", explain_processes },
	{ "Cannot fork", explain_processes },
	{ "killed", explain_killed },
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

void hints_add(const struct jail *jail, const struct tool *tool, json_t *result)
{
	const char *text = json_get_text(result, "text") ?: "";

	if (text_equal(json_get_text(result, "outcome"), OUTCOME_OK) &&
	    (tool->runs != RUNS_COMMANDS || strlen(text) > SHORT_OUTPUT))
		return;

	g_autoptr(GString) hinted = g_string_new(text);

	for (size_t i = 0; i < G_N_ELEMENTS(hints); i++) {
		g_autofree char *hint = find_hint(jail, text, i);

		if (hint && !strstr(hinted->str, hint))
			g_string_append_printf(hinted, "%s[jail: %s]\n",
			                       g_str_has_suffix(hinted->str, "\n") ? "" : "\n",
			                       hint);
	}
	if (hinted->len > strlen(text))
		json_object_set_new(result, "text", json_from_text(hinted->str));
}
