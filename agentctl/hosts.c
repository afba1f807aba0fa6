#include "agentctl/hosts.h"

#include "agentctl/terminal/screen.h"
#include "agentctl/terminal/table.h"
#include "common/meta.h"

void hosts_print(const json_t *result)
{
	static const char *const kinds[][2] = { { "listed", "in network.allow" },
		                                { SCOPE_ALWAYS, "always, in this workspace" },
		                                { SCOPE_CONVERSATION, "in this conversation" } };
	g_autoptr(Table) table = table_new();
	size_t count = 0, i;
	json_t *entry;

	for (size_t kind = 0; kind < G_N_ELEMENTS(kinds); kind++)
		json_array_foreach (json_object_get(result, kinds[kind][0]), i, entry) {
			table_row(table);
			table_cell(table, BOLD "%s", json_as_text(entry) ?: "");
			table_cell(table, "%s", kinds[kind][1]);
			count++;
		}
	table_print(table, WRAP_CELLS);
	if (count == 0)
		screen_say(stdout, "No host is allowed.");
}
