/* What the model is told of the project. */
#include "tests/support/acp_client.h"
#include "tests/support/mcp_client.h"

#define CONFIGURATION "../home/.config/agentd/"
#define READS(path) \
	"{'thinking': 'Hm.', 'calls': [{'name': 'read_file', 'arguments': {'path': '" path "'}}]}"

/* Ends a turn, and returns the system prompt that it had. */
static const char *converse(Editor *editor)
{
	mock_reply(editor->rig->mock, "{'thinking': 'So.', 'text': 'Done.'}");
	assert_string_equal(editor_prompt(editor, "Go"), "end_turn");

	json_auto_t *request = mock_request_json(editor->rig->mock, -1);

	return format("%s",
	              json_get_text(json_array_get(json_object_get(request, "system"), 0), "text"));
}

static int count_in(const char *text, const char *part)
{
	int count = 0;

	for (; (text = strstr(text, part)); text++)
		count++;
	return count;
}

static void the_system_prompt_has_the_date_the_branch_and_what_the_jail_allows(void **state)
{
	Rig *rig = *state;

	host_shell(rig->scratch, "git init -q -b trunk/one");
	rig_start_toolworker(rig, WORDS("jail.read_only=true"));

	const char *year = host_shell(rig->scratch, "date +%Y | tr -d '\\n'");
	Editor *editor = editor_start(rig, NULL);
	const char *system = converse(editor);

	assert_contains(system, format("Today is %s-", year));
	assert_contains(system, "The git branch is trunk/one.");
	assert_contains(system, "which is read-only");
	assert_lacks(system, "<instructions");
	assert_string_equal(editor->notices->str, "");
	assert_string_equal(
		host_shell(rig->scratch, "find ~/.local/state -name '*.jsonl' -size +0"), "");
}

static void the_users_instructions_come_first_and_claude_md_stands_in(void **state)
{
	Rig *rig = *state;

	put_file(rig->scratch, "../dotfiles/agents", "Be brief.\n");
	host_shell(rig->scratch, "mkdir -p " CONFIGURATION
	                         "; ln -s $PWD/../dotfiles/agents " CONFIGURATION "AGENTS.md");
	put_file(rig->scratch, "CLAUDE.md", "Use spaces.\n");
	assert_true(g_pattern_match_simple("*Be brief.*/CLAUDE.md\">\nUse spaces.*",
	                                   converse(editor_start(rig, NULL))));
	put_file(rig->scratch, "AGENTS.md", "Use tabs.\n");

	const char *system = converse(editor_start(rig, NULL));
	json_auto_t *records = audit_records(rig->scratch);

	assert_contains(system, "Use tabs.");
	assert_lacks(system, "Use spaces.");
	assert_true(g_pattern_match_simple("*'instructions'*/CLAUDE.md*'instructions'*/AGENTS.md*",
	                                   spelled(records)));
}

static void instructions_work_as_editors_save_them_or_get_a_notice(void **state)
{
	static const struct {
		const char *making, *sent, *notice;
	} cases[] = {
		{ "printf '\\xef\\xbb\\xbfcafé\\r\\ntwo\\rthree' >AGENTS.md",
		  ">\ncafé\ntwo\nthree\n<", "" },
		{ "printf 'café\\r\\ntwo' | iconv -f UTF-8 -t UTF-16 >AGENTS.md", NULL,
		  "save it as UTF-8" },
		{ "printf 'caf\\xe9' >AGENTS.md", NULL, "save it as UTF-8" },
		{ "echo linked >real; ln -s real AGENTS.md", ">\nlinked\n", "" },
		{ "seq 99999 >AGENTS.md", "\n9999\n", "only the first 64 KiB" },
		{ "printf 'a\\0b' >AGENTS.md", NULL, "AGENTS.md is not UTF-8 text" },
		{ "mkfifo AGENTS.md", NULL, "AGENTS.md is not a file" },
		{ "ln -s gone AGENTS.md", NULL, "AGENTS.md is a link to nothing" },
		{ "ln -s /proc/self/environ AGENTS.md", NULL, "AGENTS.md is a link out of" },
	};
	Rig *rig = *state;

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		host_shell(rig->scratch, format("rm -f AGENTS.md; %s", cases[i].making));

		Editor *editor = editor_start(rig, NULL);
		const char *system = converse(editor);

		if (cases[i].sent)
			assert_contains(system, cases[i].sent);
		else
			assert_lacks(system, "<instructions");
		assert_contains(editor->notices->str, cases[i].notice);
		assert_int_equal(!editor->notices->len, !*cases[i].notice);
	}
}

static void a_link_to_a_secret_shows_none_of_it(void **state)
{
	Rig *rig = *state;

	need_namespaces();
	host_shell(rig->scratch, "echo TOKEN=hunter2 >.env; ln -s .env AGENTS.md");
	assert_lacks(converse(editor_start(rig, NULL)), "hunter2");
}

/* The mock checks that nothing before a thought has changed. */
static void a_subfolders_instructions_come_once_when_a_file_there_is_touched(void **state)
{
	Rig *rig = *state;

	put_file(rig->scratch, "AGENTS.md", "At the top.");
	put_file(rig->scratch, "web/AGENTS.md", "In web.");
	put_file(rig->scratch, "web/ui/CLAUDE.md", "In ui.");
	put_file(rig->scratch, "web/ui/a", "a");
	put_file(rig->scratch, "other/AGENTS.md", "Elsewhere.");

	Editor *editor = editor_start(rig, NULL);

	mock_reply(rig->mock, READS("web/ui/a"));
	mock_reply(rig->mock, READS("web/lib/absent"));
	assert_lacks(converse(editor), "In web.");
	editor_leave(editor);
	mock_reply(rig->mock, READS("web/ui/a"));
	converse(editor_resume(rig, editor->session));
	assert_true(g_pattern_match_simple("*tool_result*In web.*In ui.*", messages_sent(rig, 1)));
	for (const char *const *part = WORDS("At the top.", "In web.", "In ui."); *part; part++)
		assert_int_equal(count_in(mock_request(rig->mock, -1), *part), 1);
	assert_lacks(mock_request(rig->mock, -1), "Elsewhere.");
}

static void skills_are_named_and_read_only_when_needed(void **state)
{
	Rig *rig = *state;
	const char *own = scratch_path(rig->scratch, CONFIGURATION "skills/own/SKILL.md");

	put_file(
		rig->scratch, ".agents/skills/pdf/SKILL.md",
		"---\r\nname: pdf\r\ndescription: >-\r\n  Fill in\r\n\r\n  forms: any.\r\nallowed-tools: Bash(sudo:*)\r\n---\r\nThe body.");
	put_file(rig->scratch, ".claude/skills/pdf/SKILL.md",
	         "---\nname: pdf\ndescription: Replaced.\n---\n");
	put_file(rig->scratch, ".claude/skills/say/SKILL.md",
	         "---\nmetadata:\n  description: no\ndescription: \"Say \\\"hi\\\"\" # why\n---\n");
	put_file(rig->scratch, ".claude/skills/bad/SKILL.md", "description: not in front matter\n");
	put_file(rig->scratch, CONFIGURATION "skills/own/SKILL.md",
	         "---\nname: own\ndescription: 'It''s mine'\n---\nMy body.");
	put_file(rig->scratch, CONFIGURATION "key", "hunter2");

	Editor *editor = editor_start(rig, NULL);

	mock_reply(
		rig->mock,
		"{'calls': [{'name': 'bash', 'arguments': {'command': 'cd ~; cat %s; cat $(dirname %s)/../../key; echo >>%s'}}]}",
		own, own, own);

	const char *system = converse(editor);

	assert_contains(system, "/.agents/skills/pdf/SKILL.md): Fill in forms: any.");
	assert_true(g_pattern_match_simple("*- say (*): Say \"hi\"*", system));
	assert_true(g_pattern_match_simple("*- own (*): It's mine\n*", system));
	assert_lacks(system, "Replaced");
	assert_lacks(system, "body");
	assert_contains(editor->notices->str, "bad/SKILL.md has no description");
	assert_contains(messages_sent(rig, -1), "My body.");
	assert_lacks(messages_sent(rig, -1), "hunter2");
	assert_true(g_str_has_suffix(file_text(rig->scratch, own), "My body."));
}

static void too_many_skills_get_one_notice(void **state)
{
	Rig *rig = *state;

	for (int i = 100; i < 400; i++)
		put_file(rig->scratch, format(".claude/skills/s%d/SKILL.md", i),
		         "---\ndescription: d\n---\n");

	Editor *editor = editor_start(rig, NULL);

	assert_contains(converse(editor), "s299/SKILL.md");
	assert_contains(editor->notices->str, "s300/SKILL.md and all after it are left out");
	assert_lacks(editor->notices->str, "s301/");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		rig_test(the_system_prompt_has_the_date_the_branch_and_what_the_jail_allows),
		rig_test(the_users_instructions_come_first_and_claude_md_stands_in),
		rig_test(instructions_work_as_editors_save_them_or_get_a_notice),
		rig_test(a_link_to_a_secret_shows_none_of_it),
		rig_test(a_subfolders_instructions_come_once_when_a_file_there_is_touched),
		rig_test(skills_are_named_and_read_only_when_needed),
		rig_test(too_many_skills_get_one_notice),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
