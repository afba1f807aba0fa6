#include "agentctl/checkpoints.h"

#include "agentctl/terminal/patch.h"
#include "agentctl/terminal/screen.h"
#include "agentctl/terminal/wording.h"
#include "common/meta.h"
#include "common/text.h"

enum {
	LONGEST_SUBJECT = 200,
	MOST_IN_A_DIFF = 1000, /* calls; older ones are left out */
};

static void print_notices(const json_t *result)
{
	json_t *notice;
	size_t i;

	json_array_foreach (json_object_get(result, "notices"), i, notice)
		screen_say(stderr, YELLOW "%s.", json_as_text(notice) ?: "");
}

json_t *checkpoints_list(Toolbox *toolbox, const char *conversation, size_t most, GError **error)
{
	json_auto_t *calls = json_array();

	for (json_int_t cursor = 0; json_array_size(calls) < most;) {
		json_auto_t *page = toolbox_request(
			toolbox, METHOD_CHANGES,
			json_pack("{s:s*, s:I}", "conversation", conversation, "cursor", cursor),
			error);
		json_t *call;
		size_t i;

		if (!page)
			return NULL;
		print_notices(page);
		if (!cursor && json_is_false(json_object_get(page, "enabled")))
			screen_say(
				stderr, YELLOW
				"Undo is off (undo.enabled), so only guards have kept anything.");
		json_array_foreach (json_object_get(page, "calls"), i, call)
			if (json_array_size(calls) < most)
				json_array_insert(calls, 0, call);
		if (!(cursor = json_get_integer(page, "cursor")))
			break;
	}
	return g_steal_pointer(&calls);
}

/* One line of plain text. */
static char *title_of(const json_t *call)
{
	const char *subject = json_get_text(call, "subject");
	g_autofree char *brief = shortened(subject ?: "", LONGEST_SUBJECT);
	g_autofree char *title = g_strconcat(json_get_text(call, "tool") ?: "a background job",
	                                     subject ? " " : "", brief, NULL);

	return text_printable(title);
}

static void print_files(const json_t *result, const char *key, const char *label)
{
	g_autofree char *count_key = g_strconcat(key, "_count", NULL);
	json_t *files = json_object_get(result, key), *file;
	json_int_t more = json_get_integer(result, count_key) - json_array_size(files);
	size_t i;

	json_array_foreach (files, i, file) {
		const char *change = json_get_text(file, "change") ?: "",
			   *note = json_get_text(file, "note");
		const char *style = *change == 'A' ? GREEN : *change == 'D' ? RED : YELLOW;

		screen_print(stdout, "  %s%s" PLAIN " %s" DIM "%s%s%s" PLAIN "\n",
		             label ? YELLOW : style, label ?: change,
		             json_get_text(file, "path") ?: "",
		             !note   ? ""
		             : label ? " ("
		                     : " (not tracked: ",
		             note ?: "", note ? ")" : "");
	}
	if (more > 0)
		screen_print(stdout, DIM "  and %lld more" PLAIN "\n", more);
}

static void print_git(const json_t *result)
{
	if (json_get_text(result, "git"))
		screen_print(stdout, "  %s\n", json_get_text(result, "git"));
}

void checkpoints_print_call(const json_t *call)
{
	g_autofree char *time = local_time_text(json_get_text(call, "time"));
	g_autofree char *title = title_of(call);
	g_autofree char *user = text_printable(json_get_text(call, "user") ?: "");
	const char *state = json_get_text(call, "state");

	screen_print(stdout, BOLD "%s" PLAIN DIM "  %s  %s" PLAIN "  " YELLOW "%s%s%s" PLAIN "%s\n",
	             json_get_text(call, "call") ?: "", time, user, state ? "[" : "", state ?: "",
	             state ? "] " : "", title);
	print_files(call, "files", NULL);
	print_git(call);
	print_files(call, "put_back", "put back");
}

bool checkpoints_diff_call(Toolbox *toolbox, const char *call, bool guarded, GError **error)
{
	json_int_t cursor = 0;

	do {
		json_auto_t *page =
			toolbox_request(toolbox, METHOD_DIFF,
		                        json_pack("{s:o, s:b, s:I}", "call", json_from_text(call),
		                                  "guarded", guarded, "cursor", cursor),
		                        error);
		json_t *about = json_object_get(page, "call"), *file;
		g_autofree char *title = title_of(about);
		size_t i;

		if (!page)
			return false;
		if (!cursor)
			screen_print(stdout, YELLOW "# %s %s" PLAIN "\n",
			             json_get_text(about, "call") ?: "", title);
		json_array_foreach (json_object_get(page, "files"), i, file)
			patch_print(file);
		cursor = json_get_integer(page, "cursor");
	} while (cursor);
	return true;
}

static bool stands(const json_t *call)
{
	return text_equal(json_get_text(call, "kind"), "call") &&
	       json_get_integer(call, "files_count") > 0 &&
	       !text_equal(json_get_text(call, "state"), "undone");
}

static bool share(const json_t *a, const json_t *b, const char *key)
{
	return text_equal(json_get_text(a, key), json_get_text(b, key));
}

bool checkpoints_diff_latest(Toolbox *toolbox, const char *conversation, const char *key,
                             GError **error)
{
	json_auto_t *calls = checkpoints_list(toolbox, conversation, MOST_IN_A_DIFF, error);
	json_t *call, *last = NULL;
	size_t i;

	json_array_foreach (calls, i, call)
		last = stands(call) ? call : last;
	if (calls && !last)
		screen_say(stderr, "No call has changed anything that has not been undone.");

	bool is_alone = text_equal(key, "turn") && !json_get_text(last, "turn");

	json_array_foreach (calls, i, call)
		if ((is_alone ? call == last
		              : stands(call) && share(call, last, key) &&
		                        share(call, last, "conversation")) &&
		    !checkpoints_diff_call(toolbox, json_get_text(call, "call") ?: "", false,
		                           error))
			return false;
	return calls;
}

json_t *checkpoints_rewind(Toolbox *toolbox, const char *method, json_t *params, GError **error)
{
	bool is_undo = text_equal(method, METHOD_UNDO),
	     is_dry = json_is_true(json_object_get(params, "dry_run"));
	json_t *result = toolbox_request(toolbox, method, params, error), *call;
	size_t i;

	print_notices(result);
	json_array_foreach (json_object_get(result, "calls"), i, call) {
		g_autofree char *title = title_of(call);

		screen_print(stdout, "%s " BOLD "%s" PLAIN "  %s\n",
		             is_dry    ? (is_undo ? "Would undo" : "Would redo")
		             : is_undo ? "Undid"
		                       : "Redid",
		             json_get_text(call, "call") ?: "", title);
	}
	print_files(result, "files", NULL);
	print_git(result);
	print_files(result, "left", "not restored:");
	if (json_get_text(result, "conflict"))
		screen_say(stdout, YELLOW "It needs --force: %s.",
		           json_get_text(result, "conflict"));
	return result;
}
