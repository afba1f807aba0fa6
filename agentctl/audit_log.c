#include "agentctl/audit_log.h"

#include <pwd.h>

#include "agentctl/terminal/progress.h"
#include "agentctl/terminal/screen.h"
#include "agentctl/terminal/table.h"
#include "common/meta.h"
#include "common/text.h"

struct pairing {
	json_t *calls;
	json_t *unended; /* call id -> its element of `calls` */
};

bool audit_log_read(Toolbox *toolbox, void (*take)(void *context, json_t *record), void *context,
                    GError **error)
{
	json_t *params = json_object(), *record;
	size_t i;

	for (;;) {
		json_auto_t *page = toolbox_request(toolbox, METHOD_AUDIT, params, error);

		json_array_foreach (json_object_get(page, "records"), i, record)
			take(context, record);
		if (!json_is_true(json_object_get(page, "more")))
			return page;
		params = json_pack("{s:O*}", "cursor", json_object_get(page, "cursor"));
	}
}

static void pair_up(void *context, json_t *record)
{
	struct pairing *pairing = context;
	const char *id = json_get_text(record, "call") ?: "",
		   *event = json_get_text(record, "event");
	json_t *begun = json_object_get(pairing->unended, id);

	json_object_del(record, "arguments"); /* the bulk of a record, and never shown */
	if (text_equal(event, "begin")) {
		json_array_append(pairing->calls, record);
		json_object_set(pairing->unended, id, record);
	} else if (text_equal(event, "end") && begun) {
		json_object_update_missing(begun, record);
		json_object_del(pairing->unended, id);
	} else if (text_equal(event, "end")) {
		json_array_append(pairing->calls, record); /* its begin has been rotated away */
	}
}

json_t *audit_log_calls(Toolbox *toolbox, GError **error)
{
	json_auto_t *calls = json_array();
	json_auto_t *unended = json_object();

	return audit_log_read(toolbox, pair_up, &(struct pairing){ calls, unended }, error)
	               ? g_steal_pointer(&calls)
	               : NULL;
}

static void add_time(Table *table, const json_t *call)
{
	const char *text = json_get_text(call, "time") ?: "";
	g_autoptr(GDateTime) time = g_date_time_new_from_iso8601(text, NULL);
	g_autoptr(GDateTime) local = time ? g_date_time_to_local(time) : NULL;
	g_autofree char *shown = local ? g_date_time_format(local, "%F %T") : NULL;

	table_cell(table, DIM "%s", shown ?: text);
}

/* `names` remembers the answers, since each may cost a trip to a directory server. */
static void add_user(Table *table, const json_t *call, GHashTable *names)
{
	uid_t uid = json_get_integer(call, "uid");
	char *name = g_hash_table_lookup(names, GUINT_TO_POINTER(uid));

	if (!name) {
		const struct passwd *user = getpwuid(uid);

		name = user ? g_strdup(user->pw_name) : g_strdup_printf("%u", uid);
		g_hash_table_insert(names, GUINT_TO_POINTER(uid), name);
	}
	table_cell(table, "%s", name);
}

static void add_ending(Table *table, const json_t *call)
{
	const char *outcome = json_get_text(call, "outcome");
	g_autofree char *took = duration_text(json_get_integer(call, "duration_ms"));

	table_cell(table, "%s%s", outcome_style(outcome), outcome ?: "no end yet/interrupted");
	table_cell(table, "%s", outcome ? took : "");
}

static void add_subject(Table *table, const json_t *call)
{
	const char *rule = json_get_text(call, "rule"), *approver = json_get_text(call, "approver");
	g_autoptr(GString) note = g_string_new(NULL);

	/* The note goes first, where a long command cannot push it off the screen. */
	if (rule || approver)
		g_string_printf(note, YELLOW "[%s%s%s]" PLAIN " ", rule ?: "",
		                approver ? ", approved: " : "", approver ?: "");
	table_cell(table, "%s%s", note->str, json_get_text(call, "subject") ?: "");
}

void audit_log_print(const json_t *calls, int columns)
{
	g_autoptr(GHashTable) names = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	g_autoptr(Table) table = table_new();
	json_t *call;
	size_t i;

	table_row(table);
	for (const char *const *head = WORDS("TIME", "USER", "TOOL", "OUTCOME", "TOOK", "SUBJECT");
	     *head; head++)
		table_cell(table, BOLD "%s", *head);
	json_array_foreach (calls, i, call) {
		table_row(table);
		add_time(table, call);
		add_user(table, call, names);
		table_cell(table, "%s", json_get_text(call, "tool") ?: "");
		add_ending(table, call);
		add_subject(table, call);
	}

	g_autofree char *text = table_render(table, columns, CUT_CELLS);

	screen_print(stdout, "%s", text);
}
