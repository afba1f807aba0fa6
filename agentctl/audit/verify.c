#include "agentctl/audit/verify.h"

#include "agentctl/audit/journal.h"
#include "agentctl/terminal/screen.h"
#include "common/meta.h"

static json_t *obtain_verdict(Toolbox *toolbox, bool is_local, GError **error)
{
	json_t *verdict = toolbox_request(toolbox, METHOD_AUDIT_VERIFY, NULL, error), *anchor;
	const char *log = json_get_text(verdict, "log");
	json_auto_t *anchors =
		log && is_local ? journal_anchors(log, json_get_integer(verdict, "writer")) : NULL;
	size_t i;

	json_array_foreach (anchors, i, anchor) {
		json_decref(verdict);
		verdict = toolbox_request(toolbox, METHOD_AUDIT_VERIFY, json_incref(anchor), error);
		json_object_set(verdict, "anchor", anchor);
		if (!json_is_true(json_object_get(verdict, "intact")))
			break;
	}
	return verdict;
}

static void print_verdict(const json_t *verdict, bool intact)
{
	json_int_t first = json_get_integer(verdict, "first"),
		   torn = json_get_integer(verdict, "torn");
	json_int_t anchored = json_get_integer(json_object_get(verdict, "anchor"), "seq");
	json_t *problem;
	size_t i;

	screen_say(stdout, "%s" PLAIN ": %lld records", intact ? GREEN "intact" : RED "altered",
	           json_get_integer(verdict, "records"));
	json_array_foreach (json_object_get(verdict, "problems"), i, problem)
		screen_say(stdout, RED "%s", json_as_text(problem) ?: "");
	if (json_get_integer(verdict, "records") > 0)
		screen_print(stdout, "head: %s\n", json_get_text(verdict, "head") ?: "");
	if (first > 1)
		screen_say(stdout, "The log begins at record %lld: older ones were removed%s.",
		           first,
		           json_is_true(json_object_get(verdict, "pruned"))
		                   ? " by audit.keep_days"
		                   : ", and no record says why");
	if (torn > 0)
		screen_say(stdout, "Lines torn by a crash: %lld.", torn);
	if (anchored)
		screen_say(stdout, "It was compared with the journal's copy of record %lld.",
		           anchored);
	else
		screen_say(stdout,
		           "You can read no copy in the journal, so a log that was cut short or "
		           "rewritten whole would not show.");
}

bool audit_verify(Toolbox *toolbox, bool is_local, bool as_json, GError **error)
{
	json_auto_t *verdict = obtain_verdict(toolbox, is_local, error);
	bool intact = json_is_true(json_object_get(verdict, "intact"));

	if (verdict && as_json)
		screen_print_json(verdict);
	else if (verdict)
		print_verdict(verdict, intact);
	return intact;
}
