#include <ftw.h>

#include "agentctl/audit/entries.h"
#include "agentctl/audit/listing.h"
#include "agentctl/audit/log.h"
#include "agentctl/checkpoints.h"
#include "agentctl/command.h"
#include "agentctl/conversation.h"
#include "agentctl/daemons.h"
#include "agentctl/embed.h"
#include "agentctl/terminal/screen.h"
#include "common/files.h"
#include "common/meta.h"
#include "common/text.h"

#define PROMPT "The tests fail. Fix the bug, then install the library."
/* As in demo/script.jsonl. */
#define TEST_COMMAND "cc -o test test.c calendar.c && ./test"

EMBED(demo_script, "demo/script.jsonl");
EMBED(demo_advice, "demo/AGENTS.md.in");
EMBED(demo_library, "demo/calendar.c.in");
EMBED(demo_header, "demo/calendar.h.in");
EMBED(demo_test, "demo/test.c.in");

static const struct {
	const char *path, *text;
} files[] = {
	{ "script.jsonl", demo_script },         { "calendar/AGENTS.md", demo_advice },
	{ "calendar/calendar.c", demo_library }, { "calendar/calendar.h", demo_header },
	{ "calendar/test.c", demo_test },
};

static bool set_the_stage(struct cli *cli, const char *scratch, GError **error)
{
	g_autofree char *script = g_build_filename(scratch, "script.jsonl", NULL);

	g_free(cli->workspace);
	g_free(cli->options.state_dir);
	cli->workspace = g_build_filename(scratch, "calendar", NULL);
	cli->options.state_dir = g_build_filename(scratch, "state", NULL);
	cli_override(cli, "model.provider", "script");
	cli_override(cli, "model.script", script);
	if (!make_private_folder(cli->workspace, error))
		return false;
	for (size_t i = 0; i < G_N_ELEMENTS(files); i++) {
		g_autofree char *path = g_build_filename(scratch, files[i].path, NULL);

		if (!g_file_set_contents(path, files[i].text, -1, error))
			return false;
	}
	return true;
}

/* Only here is a weaker jail taken unasked: the script is known, and the workspace is scratch. */
static Conversation *open_in_any_jail(struct cli *cli, GError **error)
{
	Conversation *conversation = conversation_open(cli, FOR_A_PERSON, error);

	if (conversation || !strstr((*error)->message, "jail.isolation=landlock"))
		return conversation;
	g_clear_error(error);
	screen_say(stdout, YELLOW "This machine forbids namespaces, so the demo uses the weaker\n"
	                          "jail.isolation=landlock. `agentctl doctor` says more.");
	daemons_stop();
	cli_override(cli, "jail.isolation", "landlock");
	return conversation_open(cli, FOR_A_PERSON, error);
}

/* The script claims success whatever happens, so the audit log is the judge. */
static bool check_repair(const json_t *calls, GError **error)
{
	const char *first = NULL, *last = NULL;
	json_t *call;
	size_t i;

	json_array_foreach (calls, i, call)
		if (text_equal(entry_text(call, "subject"), TEST_COMMAND)) {
			last = entry_outcome(call);
			first = first ?: last;
		}
	return (text_equal(first, "error") && text_equal(last, "ok")) ||
	       failure(error, "the demo's tests did not go from failing to passing");
}

static void keep_record(void *entries, json_t *record, bool is_open G_GNUC_UNUSED)
{
	entries_add(entries, record);
}

static bool review(Toolbox *toolbox, GError **error)
{
	auto_reader struct audit_reader reader = { toolbox };
	g_autoptr(Entries) entries = entries_new();
	g_autoptr(Table) listing = listing_new();

	if (!audit_read(&reader, keep_record, entries, error))
		return false;

	json_auto_t *calls = entries_take_all(entries);

	for (size_t i = 0; i < json_array_size(calls); i++)
		listing_add(listing, json_array_get(calls, i));
	screen_say(stdout, "\n" BOLD "$ agentctl audit");
	table_print(listing, CUT_CELLS);
	return check_repair(calls, error);
}

static bool undo_the_slip(const struct cli *cli, Toolbox *toolbox, GError **error)
{
	g_autofree char *victim = g_build_filename(cli->workspace, "test.c", NULL);
	bool was_lost = access(victim, F_OK) < 0;

	screen_say(stdout, "\n" BOLD "$ agentctl undo");

	json_auto_t *result = checkpoints_rewind(toolbox, METHOD_UNDO, json_object(), error);

	return result && ((was_lost && access(victim, F_OK) == 0) ||
	                  failure(error, "the demo's undo did not bring test.c back"));
}

static bool perform(struct cli *cli, GError **error)
{
	screen_say(stdout,
	           DIM "The model is a script. The daemons, the jail and the tools are real.");

	g_autoptr(Conversation) conversation = open_in_any_jail(cli, error);

	if (!conversation)
		return false;
	screen_say(stdout, BOLD "> " PROMPT);
	if (!conversation_prompt(conversation, PROMPT, strlen(PROMPT), error))
		return false;

	g_autoptr(Toolbox) toolbox = toolbox_open(cli, error);

	return toolbox && undo_the_slip(cli, toolbox, error) && review(toolbox, error);
}

static int remove_entry(const char *path, const struct stat *status G_GNUC_UNUSED,
                        int type G_GNUC_UNUSED, struct FTW *place G_GNUC_UNUSED)
{
	return remove(path);
}

static bool run(struct cli *cli, GError **error)
{
	g_autofree char *compiler = g_find_program_in_path("cc");

	if (cli->socket || cli->remote)
		return misuse(
			error,
			"the demo starts its own daemons: leave out --socket, --system and --remote");
	if (!compiler)
		return failure(error, "the demo compiles a C project, and needs cc; install gcc");

	g_autofree char *made = g_dir_make_tmp("agentd-demo-XXXXXX", error);

	if (!made)
		return false;

	g_autofree char *scratch = path_resolve(made);
	bool done = set_the_stage(cli, scratch, error) && perform(cli, error);

	daemons_stop();
	if (nftw(scratch, remove_entry, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT) < 0 && done)
		return failure_errno(error, "cannot remove %s", scratch);
	return done;
}

const struct command demo_command = {
	.name = "demo",
	.summary = "Watch a scripted model repair a project; needs no key",
	.run = run,
};
