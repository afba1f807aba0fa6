#include "agentctl/audit/entries.h"
#include "agentctl/audit/filter.h"
#include "agentctl/audit/listing.h"
#include "agentctl/audit/log.h"
#include "agentctl/audit/verify.h"
#include "agentctl/command.h"
#include "agentctl/interrupt.h"
#include "agentctl/terminal/screen.h"

enum {
	FOLLOW_MS = 200
};

static gboolean json, follow, verify;
static struct filter filter;

static const GOptionEntry flags[] = {
	{ "json", 0, 0, G_OPTION_ARG_NONE, &json, "Print the records themselves, one a line" },
	{ "follow", 'f', 0, G_OPTION_ARG_NONE, &follow, "Go on printing calls as they end" },
	{ "verify", 0, 0, G_OPTION_ARG_NONE, &verify, "Check that no record was altered" },
	{ "since", 0, 0, G_OPTION_ARG_STRING, &filter.since,
	  "Only from this time: 2h, today, 14:30, 2025-03-01", "TIME" },
	{ "until", 0, 0, G_OPTION_ARG_STRING, &filter.until, "Only up to this time", "TIME" },
	{ "user", 0, 0, G_OPTION_ARG_STRING, &filter.user, "Only this user's calls", "USER" },
	{ "tool", 0, 0, G_OPTION_ARG_STRING, &filter.tool, "Only calls to this tool", "TOOL" },
	{ "outcome", 0, 0, G_OPTION_ARG_STRING, &filter.outcome, "Only calls that ended so",
	  "OUTCOME" },
	{ "conversation", 0, 0, G_OPTION_ARG_STRING, &filter.conversation,
	  "Only calls in this conversation", "ID" },
	{ 0 },
};

static void take(void *entries, json_t *record, bool is_open)
{
	/* Unless a filter needs the pairs, records keep the order of their hash chain. */
	if (json && !filter_is_set(&filter))
		return screen_print_json(record);
	if (!json)
		json_object_del(record, "arguments"); /* the bulk of a record, and never shown */
	if (is_open)
		json_object_set_new(record, ENTRY_IS_OPEN, json_true());
	entries_add(entries, record);
}

/* Takes `entries`. Returns how many it printed. */
static size_t print(Table *listing, json_t *entries)
{
	size_t printed = 0, i, j;
	json_t *entry, *record;

	json_array_foreach (entries, i, entry) {
		if (!filter_passes(&filter, entry))
			continue;
		printed++;
		if (!json)
			listing_add(listing, entry);
		else
			json_array_foreach (entry, j, record) {
				json_object_del(record, ENTRY_IS_OPEN);
				screen_print_json(record);
			}
	}
	if (printed > 0 && !json)
		table_print(listing, CUT_CELLS);
	json_decref(entries);
	return printed;
}

static bool show(Toolbox *toolbox, GError **error)
{
	auto_reader struct audit_reader reader = { toolbox };
	g_autoptr(Entries) entries = entries_new();
	g_autoptr(Table) listing = listing_new();

	if (!audit_read(&reader, take, entries, error))
		return false;
	/* When following, a call with no end yet comes again if it gets one. */
	if (print(listing, entries_take_all(entries)) == 0 && !json && !follow)
		screen_say(stderr, "The audit log holds no %scalls.",
		           filter_is_set(&filter) ? "such " : "");
	while (follow && interrupt_sleep(FOLLOW_MS)) {
		if (!audit_read(&reader, take, entries, error))
			return false;
		print(listing, entries_take_ended(entries));
	}
	return true;
}

static bool run(struct cli *cli, GError **error)
{
	if (verify && (follow || filter_is_set(&filter)))
		return misuse(error, "--verify checks the whole log once: it takes only --json");
	if (!filter_settle(&filter, error))
		return false;

	g_autoptr(Toolbox) toolbox = toolbox_open(cli, error);

	return toolbox &&
	       (verify ? audit_verify(toolbox, !cli->remote, json, error) : show(toolbox, error));
}

const struct command audit_command = {
	.name = "audit",
	.summary = "Show or check the audit log",
	.flags = flags,
	.jailless = true,
	.run = run,
};
