#include "agentctl/audit/listing.h"

#include <pwd.h>

#include "agentctl/audit/entries.h"
#include "agentctl/terminal/progress.h"
#include "agentctl/terminal/screen.h"
#include "agentctl/terminal/table.h"
#include "common/text.h"

struct Listing {
	Table *table;
	GHashTable *names; /* uid -> name, since each may cost a trip to a directory server */
};

static void add_time(Listing *listing, const json_t *entry)
{
	g_autofree char *time = local_time_text(entry_text(entry, "time"));

	table_cell(listing->table, DIM "%s", time);
}

static void add_user(Listing *listing, const json_t *entry)
{
	uid_t uid = json_get_integer(json_array_get(entry, 0), "uid");
	char *name = g_hash_table_lookup(listing->names, GUINT_TO_POINTER(uid));

	if (!name) {
		const struct passwd *user = getpwuid(uid);

		name = user ? text_printable(user->pw_name) : g_strdup_printf("%u", uid);
		g_hash_table_insert(listing->names, GUINT_TO_POINTER(uid), name);
	}
	table_cell(listing->table, "%s", name);
}

static void add_tool(Listing *listing, const json_t *entry)
{
	const char *event = entry_text(entry, "event") ?: "";

	if (text_equal(event, "begin") || text_equal(event, "end"))
		table_cell(listing->table, "%s", entry_text(entry, "tool") ?: "");
	else
		table_cell(listing->table, "(%s)", event);
}

static void add_outcome(Listing *listing, const json_t *entry)
{
	const char *outcome = entry_outcome(entry) ?: "";

	table_cell(listing->table, "%s%s", outcome_style(outcome), outcome);
}

static void add_duration(Listing *listing, const json_t *entry)
{
	json_t *ms =
		json_object_get(json_array_get(entry, json_array_size(entry) - 1), "duration_ms");
	g_autofree char *took = ms ? duration_text(json_number_value(ms)) : NULL;

	table_cell(listing->table, "%s", took ?: "");
}

static void add_subject(Listing *listing, const json_t *entry)
{
	const char *rule = entry_text(entry, "rule"), *approver = entry_text(entry, "approver");
	g_autoptr(GString) note = g_string_new(NULL);

	/* The note goes first, where a long command cannot push it off the screen. */
	if (rule || approver)
		g_string_printf(note, YELLOW "[%s%s%s]" PLAIN " ", rule ?: "",
		                approver ? ", approved by " : "", approver ?: "");
	table_cell(listing->table, "%s%s", note->str, entry_text(entry, "subject") ?: "");
}

static const struct {
	const char *heading;
	void (*add)(Listing *listing, const json_t *entry);
} fields[] = {
	{ "TIME", add_time },       { "USER", add_user },     { "TOOL", add_tool },
	{ "OUTCOME", add_outcome }, { "TOOK", add_duration }, { "SUBJECT", add_subject },
};

Listing *listing_new(void)
{
	Listing *listing = g_new(Listing, 1);

	*listing = (Listing){ table_new(), g_hash_table_new_full(NULL, NULL, NULL, g_free) };
	table_row(listing->table);
	for (size_t i = 0; i < G_N_ELEMENTS(fields); i++)
		table_cell(listing->table, BOLD "%s", fields[i].heading);
	return listing;
}

void listing_free(Listing *listing)
{
	table_free(listing->table);
	g_hash_table_unref(listing->names);
	g_free(listing);
}

void listing_add(Listing *listing, const json_t *entry)
{
	table_row(listing->table);
	for (size_t i = 0; i < G_N_ELEMENTS(fields); i++)
		fields[i].add(listing, entry);
}

void listing_print(Listing *listing, int columns)
{
	g_autofree char *text = table_render(listing->table, columns, CUT_CELLS);

	screen_print(stdout, "%s", text);
	table_drop_rows(listing->table);
}
