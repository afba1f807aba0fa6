#include "agentctl/audit_log.h"
#include "agentctl/command.h"
#include "agentctl/terminal/screen.h"

static gboolean json;

static void print_record(void *context G_GNUC_UNUSED, json_t *record)
{
	screen_print_json(record);
}

static bool run(struct invocation *invocation, GError **error)
{
	g_autoptr(Toolbox) toolbox = toolbox_open(invocation, error);

	if (!toolbox)
		return false;
	if (json)
		return audit_log_read(toolbox, print_record, NULL, error);

	json_auto_t *calls = audit_log_calls(toolbox, error);

	if (json_array_size(calls) > 0)
		audit_log_print(calls, screen_columns(stdout));
	else if (calls)
		screen_say(stderr, "The audit log holds no calls.");
	return calls;
}

const struct command audit_command = {
	.name = "audit",
	.summary = "Show the audit log, a row for each call",
	.flags = JSON_FLAG(&json, "Print the records themselves, one a line"),
	.run = run,
};
