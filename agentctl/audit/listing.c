#include "agentctl/audit/listing.h"

#include "agentctl/audit/entries.h"
#include "agentctl/terminal/wording.h"
#include "common/text.h"

static void add_time(Table *table, const json_t *entry)
{
	g_autofree char *time = local_time_text(entry_text(entry, "time"));

	table_cell(table, DIM "%s", time);
}

static void add_user(Table *table, const json_t *entry)
{
	if (entry_text(entry, "user"))
		table_cell(table, "%s", entry_text(entry, "user"));
	else
		table_cell(table, "%lld", json_integer_value(entry_get(entry, "uid")));
}

static void add_tool(Table *table, const json_t *entry)
{
	const char *event = entry_text(entry, "event") ?: "";

	if (text_equal(event, "begin") || text_equal(event, "end"))
		table_cell(table, "%s", entry_text(entry, "tool") ?: "");
	else
		table_cell(table, "(%s)", event);
}

static void add_outcome(Table *table, const json_t *entry)
{
	const char *outcome = entry_outcome(entry) ?: "";

	table_cell(table, "%s%s", outcome_style(outcome), outcome);
}

static void add_duration(Table *table, const json_t *entry)
{
	json_t *ms = entry_get(entry, "duration_ms");
	g_autofree char *took = ms ? duration_text(json_number_value(ms)) : NULL;

	table_cell(table, "%s", took ?: "");
}

static void add_subject(Table *table, const json_t *entry)
{
	const char *rule = entry_text(entry, "rule"), *approver = entry_text(entry, "approver");
	g_autoptr(GString) note = g_string_new(NULL);

	/* The note goes first, where a long command cannot push it off the screen. */
	if (approver)
		g_string_printf(
			note, YELLOW "[%s, approved by %s%s]" PLAIN " ", rule ?: "", approver,
			text_equal(entry_text(entry, "approval"), "--yes") ? " with --yes" : "");
	else if (entry_text(entry, "reason"))
		g_string_printf(note, YELLOW "[%s]" PLAIN " ", entry_text(entry, "reason"));
	else if (rule)
		g_string_printf(note, YELLOW "[%s]" PLAIN " ", rule);
	table_cell(table, "%s%s", note->str, entry_text(entry, "subject") ?: "");
}

static const struct {
	const char *heading;
	void (*add)(Table *table, const json_t *entry);
} fields[] = {
	{ "TIME", add_time },       { "USER", add_user },     { "TOOL", add_tool },
	{ "OUTCOME", add_outcome }, { "TOOK", add_duration }, { "SUBJECT", add_subject },
};

Table *listing_new(void)
{
	Table *table = table_new();

	table_row(table);
	for (size_t i = 0; i < G_N_ELEMENTS(fields); i++)
		table_cell(table, BOLD "%s", fields[i].heading);
	return table;
}

void listing_add(Table *table, const json_t *entry)
{
	table_row(table);
	for (size_t i = 0; i < G_N_ELEMENTS(fields); i++)
		fields[i].add(table, entry);
}
