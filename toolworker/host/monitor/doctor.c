#include "toolworker/host/monitor/doctor.h"
#include "toolworker/host/monitor/consent.h"

#include <inttypes.h>

#include "common/meta.h"
#include "common/text.h"
#include "policy/kernel/landlock.h"

enum {
	MOST_UNTRACKED = 5
};

G_GNUC_PRINTF(5, 6)
static void add(json_t *checks, const char *name, const char *state, const char *remedy,
                const char *format, ...)
{
	g_autofree char *detail = FORMAT_ARGUMENTS(format);

	json_array_append_new(checks,
	                      json_pack("{s:s, s:s, s:o, s:s*}", "name", name, "state", state,
	                                "detail", json_from_text(detail), "remedy", remedy));
}

static void check_landlock(json_t *checks, const Plan *plan)
{
	static const struct {
		const char *name;
		int abi;
		bool namespaces_suffice;
		const char *on, *missing, *remedy;
	} layers[] = {
		{ "renaming", 2, false, "files can be moved between folders",
		  "moving a file to another folder fails with EXDEV", "Use Linux 5.19 or later." },
		{ "truncation", LANDLOCK_ABI_TRUNCATE, true, "files outside cannot be truncated",
		  "a command can truncate the user's files", "Use Linux 6.2 or later." },
		{ "signals", LANDLOCK_ABI_SIGNAL_SCOPE, true,
		  "processes outside cannot be signalled",
		  "a command can signal the user's processes", "Use Linux 6.12 or later." },
	};
	int abi = landlock_abi();

	add(checks, "Landlock", "on", NULL, "ABI %d", abi);
	for (size_t i = 0; i < G_N_ELEMENTS(layers); i++)
		if (abi >= layers[i].abi || (plan->namespaces && layers[i].namespaces_suffice))
			add(checks, layers[i].name, "on", NULL, "%s", layers[i].on);
		else
			add(checks, layers[i].name, "missing", layers[i].remedy, "%s",
			    layers[i].missing);
	if (abi >= LANDLOCK_ABI_UNIX_SOCKETS || !plan->namespaces)
		add(checks, "host sockets", "on", NULL, "unreachable, even in the workspace");
	else
		add(checks, "host sockets", "missing",
		    "Keep sockets out of the workspace, or use a kernel with Landlock ABI 9.",
		    "a socket that lies in the workspace can be connected to");
}

static void check_namespaces(json_t *checks, const Plan *plan)
{
	static const char remedy[] = "Use jail.isolation=namespaces.";

	if (plan->namespaces) {
		add(checks, "namespaces", "on", NULL, "user, mount, PID, network, IPC and UTS");
		add(checks, "secrets", "on", NULL, ".env files and jail.hide are hidden");
		add(checks, "limits", "on", NULL,
		    "%" PRId64 " processes, %" PRId64 " open files, %" PRId64
		    " MiB a scratch folder",
		    plan->max_processes, plan->max_open_files, plan->scratch_size >> 20);
		return;
	}
	add(checks, "namespaces", "off", remedy,
	    "commands see the host's process list and which paths exist, can change the mode and "
	    "times of the user's files, and cannot open sockets");
	add(checks, "secrets", "off", remedy, ".env files are readable, and git hooks writable");
	add(checks, "limits", "off", remedy, "only open files are limited");
}

static void check_settings(json_t *checks, const struct session *session)
{
	const Settings *settings = session->settings;
	g_autofree char *hosts = g_strjoinv(", ", (char **)settings->config->network.allow);

	if (settings->plan->max_memory)
		add(checks, "memory", "on", NULL, "%" PRId64 " MiB",
		    settings->plan->max_memory >> 20);
	else
		add(checks, "memory", "off",
		    "Set jail.max_memory. It works under agentd's systemd units.",
		    "no limit of the jail's own");
	add(checks, "network", "on", NULL, "%s%s", *hosts ? "only " : "network.allow lists no host",
	    hosts);
	if (consent_check(session, NULL))
		add(checks, "other hosts", "on", NULL,
		    "you are asked; `agentctl hosts` lists those that you allowed for good");
	if (settings->config->undo.enabled)
		add(checks, "undo", "on", NULL, "checkpoints and guarded paths");
	else
		add(checks, "undo", "off", "Set undo.enabled=true.", "guarded paths only");
}

static void check_log(json_t *checks, const struct session *session)
{
	g_autoptr(GError) error = NULL;

	if (audit_check(session->log, &error))
		add(checks, "audit log", "on", NULL, "%s", session->settings->audit_dir);
	else
		add(checks, "audit log", "missing", "Until that is mended, every call is refused.",
		    "%s", error->message);
}

static void check_left_out(json_t *checks, const Plan *plan, json_t *pong)
{
	static const char remedy[] = "If the work needs it, add it to jail.read or jail.env.";
	json_t *more = json_object_get(pong, "left_out");

	for (size_t i = 0; i < plan->left_out->len; i++)
		add(checks, "left out", "off", remedy, "%s", (char *)plan->left_out->pdata[i]);
	for (size_t i = 0; i < json_array_size(more); i++)
		add(checks, "caches", "off", NULL, "%s",
		    json_as_text(json_array_get(more, i)) ?: "");
	if (!plan->namespaces)
		add(checks, "caches", "off", NULL,
		    "yours cannot be lent under Landlock alone; the jail fills its own");
	else if (json_array_size(more) == 0)
		add(checks, "caches", "on", NULL, "%u of yours, read and never changed",
		    plan->caches->len);
	if (plan->signs_commits)
		add(checks, "signing", "off", "An ssh key can sign there: set network.ssh_agent.",
		    "you sign commits, and those made in the jail are not signed");
}

static void check_tracking(json_t *checks, const json_t *tracking)
{
	const json_t *untracked = json_object_get(tracking, "untracked");
	json_int_t more = json_get_integer(tracking, "untracked_count") - MOST_UNTRACKED;
	g_autoptr(GString) text = g_string_new(NULL);

	for (size_t i = 0; i < MIN(json_array_size(untracked), MOST_UNTRACKED); i++)
		g_string_append_printf(text, "%s%s (%s)", i ? "; " : "",
		                       json_get_text(json_array_get(untracked, i), "path") ?: "",
		                       json_get_text(json_array_get(untracked, i), "note") ?: "");
	if (more > 0)
		g_string_append_printf(text, "; and %lld more", more);
	if (text->len)
		add(checks, "untracked", "off", "Raise the undo.* limit that is named.",
		    "undo cannot restore %s", text->str);
	if (json_get_text(tracking, "scanning"))
		add(checks, "inotify", "off", "Raise that limit, or use a local disk.",
		    "each call scans the whole workspace, and guards are slower to see what a job does: %s",
		    json_get_text(tracking, "scanning"));
}

/* The request's params are the checks so far. */
static void finish(struct session *session, const struct request *request, json_t *tracking,
                   const GError *error)
{
	if (error)
		add(request->params, "checkpoints", "missing", NULL, "%s", error->message);
	check_tracking(request->params, tracking);
	rpc_reply(session->client.rpc, request->id, json_pack("{s:O}", "checks", request->params));
}

static void check_home(struct session *session, const struct request *request, json_t *size,
                       const GError *error)
{
	g_autofree char *shown =
		g_format_size_full(json_get_integer(size, "bytes"), G_FORMAT_SIZE_IEC_UNITS);

	if (error)
		add(request->params, "home", "missing", NULL, "%s", error->message);
	else if (size)
		add(request->params, "home", "on", NULL,
		    "the jail's own lasts, and holds %s; agentctl reset-home empties it", shown);
	else
		add(request->params, "home", "off", "Set jail.home=keep.",
		    "each conversation starts with an empty one");
	if (session_needs_keeper(session))
		session_relay(session, KEEPER, METHOD_DOCTOR, NULL, request, finish);
	else
		finish(session, request, NULL, NULL);
}

static void diagnose(struct session *session, const struct request *request, json_t *pong,
                     const GError *error)
{
	const Plan *plan = session->settings->plan;
	json_auto_t *checks = json_array();
	struct request checked = { request->id, checks };

	if (error) {
		add(checks, "jail", "missing", NULL, "%s", error->message);
		check_log(checks, session);
		return finish(session, &checked, NULL, NULL);
	}
	add(checks, "jail", "on", NULL, "%s%s", plan->workspace,
	    plan->read_only ? ", read-only" : "");
	add(checks, "seccomp", "on", NULL, "an allowlist of system calls");
	check_namespaces(checks, plan);
	check_landlock(checks, plan);
	check_settings(checks, session);
	check_log(checks, session);
	check_left_out(checks, plan, pong);
	if (plan->keeps_home)
		session_relay(session, HOME_CLEANER, "size", NULL, &checked, check_home);
	else
		check_home(session, &checked, NULL, NULL);
}

void query_doctor(void *owner, json_t *id, json_t *params)
{
	session_relay(owner, JAIL, "ping", NULL, &(struct request){ id, params }, diagnose);
}
