#include "policy/git_config.h"
#include "policy/guards.h"
#include "tests/support/scratch.h"

static Policy *policy_with(Scratch *scratch, const char *text)
{
	g_autoptr(GError) error = NULL;

	put_file(scratch, "my.policy", text);

	Policy *policy = policy_load(WORDS(scratch_path(scratch, "my.policy")), &error);

	assert_no_error(error);
	return policy;
}

static struct guard guard_of_writing(const Policy *policy, const char *path, const char *text)
{
	g_autoptr(GString) old = g_string_new(NULL);
	g_autoptr(GString) new = g_string_new(text);
	g_autofree char *detail = NULL;

	return guard_of_change(policy, path, old, new, &detail);
}

#define guard_of_creating(policy, path) guard_of_writing(policy, path, "")

/* The setting that is objected to, or "". */
static const char *objection(const Policy *policy, const char *before, const char *after)
{
	g_autoptr(GString) old = g_string_new(before);
	g_autoptr(GString) new = g_string_new(after);
	char *setting = NULL;
	struct guard guard = guard_of_change(policy, ".git/config", old, new, &setting);

	assert_int_equal(guard.rule != NULL, setting != NULL);
	return setting ? until_teardown(setting) : "";
}

static void files_that_run_code_are_guarded_at_any_depth(void **state)
{
	static const char *const cases[][2] = {
		{ ".git/hooks/pre-commit", "git-hooks" },
		{ ".git/hooks", "git-hooks" },
		{ "vendor/lib/.git/hooks/post-checkout", "git-hooks" },
		{ ".git/modules/third/party/hooks/pre-push", "git-hooks" },
		{ ".GIT/Hooks/pre-commit", "git-hooks" },
		{ ".git/commondir", "git-commondir" },
		{ ".envrc", "shell-environment" },
		{ "a/b/.envrc", "shell-environment" },
		{ ".mcp.json", "agent-settings" },
		{ ".claude/settings.local.json", "agent-settings" },
		{ "web/.vscode/tasks.json", "editor-settings" },
		{ ".git/hooks/pre-commit.sample", "" },
		{ ".git/worktrees/topic/commondir", "" },
		{ ".git/modules/lib/refs/heads/hooks/fix", "" },
		{ ".git/config", "" },
		{ "src/hooks/use_state.js", "" },
		{ "my.envrc", "" },
		{ ".envrc.example", "" },
		{ ".vscode/extensions.json", "" },
	};
	g_autoptr(Policy) policy = policy_with(*state, "");

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		struct guard guard = guard_of_creating(policy, cases[i][0]);

		assert_string_equal(guard.rule ?: "", cases[i][1]);
		assert_int_equal(guard.reason != NULL, guard.rule != NULL);
	}
}

static void every_repository_has_its_configuration_watched(void **state)
{
	g_autoptr(Policy) policy = policy_with(*state, "");

	assert_true(guard_watches(policy, ".git/config"));
	assert_true(guard_watches(policy, "vendor/lib/.git/config"));
	assert_true(guard_watches(policy, ".git/modules/a/b/config"));
	assert_true(guard_watches(policy, ".git/worktrees/topic/config.worktree"));
	assert_false(guard_watches(policy, ".git/modules/a/refs/heads/config"));
	assert_false(guard_watches(policy, "src/config"));
}

static void a_setting_that_runs_a_program_is_named_however_it_is_spelled(void **state)
{
	static const char *const cases[][2] = {
		{ "[core]\n\tfsmonitor = ./x\n", "core.fsmonitor" },
		{ "[CORE] HooksPath=h", "core.hookspath" },
		{ "\xef\xbb\xbf[core]\r\n\tpager = x\r\n", "core.pager" },
		{ "[user][core]editor=x", "core.editor" },
		{ "[filter \"a]\\\"b\"]\nclean = x", "filter.a]\"b.clean" },
		{ "[diff.tex]\ntextconv = x", "diff.tex.textconv" },
		{ "[includeIf \"gitdir:/\"]\npath = ../x", "includeif.gitdir:/.path" },
		{ "[submodule \"a\"]\nupdate = \"\"\\\n!x", "submodule.a.update" },
		{ "[user]\nname = a # \\\n[core]\npager = x", "core.pager" },
		{ "[core\npager = x", "text that cannot be read" },
		{ "[user]\nname = a\\\n[core] pager = x", "" },
		{ "[core]\n# pager = x\n; editor = x\n", "" },
		{ "[core]\nfsmonitor = false ; slow\n", "" },
		{ "[submodule \"a\"]\nupdate = rebase", "" },
	};
	g_autoptr(Policy) policy = policy_with(*state, "");

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
		assert_string_equal(objection(policy, "", cases[i][0]), cases[i][1]);
}

static void the_users_own_settings_may_stay_or_go_but_not_change(void **state)
{
	g_autoptr(Policy) policy = policy_with(*state, "");
	const char *own = "[core]\npager = less\n";

	assert_string_equal(objection(policy, own, "[user]\nname=A\n[core]\nPager=\"less\""), "");
	assert_string_equal(objection(policy, own, ""), "");
	assert_string_equal(objection(policy, own, "[core]\npager = less; x\npager = y"),
	                    "core.pager");
	assert_string_equal(
		objection(policy, "[core]\npager = x\npager = cat", "[core]\npager = x"),
		"core.pager");
}

static void an_alias_is_harmless_unless_it_could_run_a_program(void **state)
{
	g_autoptr(Policy) policy = policy_with(*state, "");

	for (const char *const *alias = WORDS("log", "log --oneline --graph --format='%h %s'",
	                                      "commit --amend -e", "cherry-pick -x", "rebase -i");
	     *alias; alias++)
		assert_string_equal(objection(policy, "", format("[alias]\na = %s", *alias)), "");
	for (const char *const *alias =
	             WORDS("!log", "-c core.pager=x log", "config core.pager x", "bisect run x",
	                   "rebase -ix x", "rebase --ex=x", "fetch --upl'oad-pack' x", "logs",
	                   "log' x'", "log --output=.envrc", "push --exec=x", "");
	     *alias; alias++)
		assert_string_equal(objection(policy, "", format("[alias]\na = %s", *alias)),
		                    "alias.a");
	assert_string_equal(objection(policy, "", "[core]\npager = log"), "core.pager");
}

static void a_repair_reverts_only_the_forbidden_settings(void **state)
{
	static const char *const cases[][3] = {
		{ "", "[core]\n\tbare = false\n\tpager = x\n# kept\n",
		  "[core]\n\tbare = false\n# kept\n" },
		{ "", "[core] pager = x\\\ny\n[a]b=c", "[core]\n[a]b=c" },
		{ "[diff \"a\\\"\"]\ntextconv = \"b\\n;\"", "[diff \"a\\\"\"]\ntextconv = x\nk = v",
		  "[diff \"a\\\"\"]\nk = v\n[diff \"a\\\"\"]\n\ttextconv = \"b\\n;\"\n" },
		{ "[a]\nb = c", "[a]\nb = c\n[core]\npager = x", "(whole)" },
		{ "", "[a]\nb = c\n[core", "(whole)" },
	};
	g_autoptr(Policy) policy = policy_with(*state, "");

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autoptr(GString) before = g_string_new(cases[i][0]),
				   after = g_string_new(cases[i][1]);
		g_autoptr(GString) repaired =
			guard_repair_config(policy, ".git/config", before, after);

		assert_string_equal(repaired ? repaired->str : "(whole)", cases[i][2]);
	}
}

static void a_repository_may_point_only_to_a_guarded_one(void **state)
{
	static const char *const cases[][3] = {
		{ "lib/.git", "gitdir: ../.git/modules/lib\n", "" },
		{ "topic/.git", "gitdir: /src/app/.git/worktrees/topic\n", "" },
		{ ".git/worktrees/topic/commondir", "../..\n", "" },
		{ "lib/.git", "gitdir: ../other\n", "git-pointer" },
		{ "lib/.git", "gitdir: ../.git/modules/../../other\n", "git-pointer" },
		{ ".git/worktrees/topic/commondir", "../../../other\n", "git-pointer" },
	};
	g_autoptr(Policy) policy = policy_with(*state, "");

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
		assert_string_equal(guard_of_writing(policy, cases[i][0], cases[i][1]).rule ?: "",
		                    cases[i][2]);
}

static void text_after_a_nul_is_not_overlooked(void **state)
{
	static const char text[] = "# \0\n[core]\npager = x\n";

	assert_null(git_config_parse(text, sizeof text - 1));
}

static void no_jumble_shows_git_a_setting_that_we_miss(void **state)
{
	static const char *const pieces[] = {
		"\n[core]", "[core]", "[a \"", "\"]",  "\npager=x", "pager=x", "\nk=", "\n",
		"\r",       "\r\n",   "\\",    "\\\n", "\"",        "#",       ";",    " ",
	};

	need_program("git");

	g_autoptr(Policy) policy = policy_with(*state, "");
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	size_t seen_by_git = 0;

	for (int round = 0; round < 800; round++) {
		g_autoptr(GString) text = g_string_new("[core]\nk=");

		for (int count = g_rand_int_range(random, 2, 9); count; count--)
			g_string_append(text,
			                pieces[g_rand_int_range(random, 0, G_N_ELEMENTS(pieces))]);
		put_file(*state, "config", text->str);
		if (run_program(*state, WORDS("git", "config", "-f", "config", "core.pager"))
		            .status)
			continue;
		assert_string_not_equal(objection(policy, "", text->str), "");
		seen_by_git++;
	}
	assert_true(seen_by_git > 0);
}

static void ordinary_git_work_goes_through(void **state)
{
	need_program("git");

	g_autoptr(Policy) policy = policy_with(*state, "");

	host_shell(*state,
	           "git init -q --bare hub && git init -q one && cd one &&"
	           "git config user.name 'A \"B\" #1' && git config user.email a@b &&"
	           "git commit -qm first --allow-empty && git remote add origin ../hub &&"
	           "git push -qu origin HEAD && git clone -q ../hub ../two &&"
	           "git worktree add -q ../three &&"
	           "git -c protocol.file.allow=always submodule -q add \"$PWD/../hub\" lib");

	g_auto(GStrv) paths =
		g_strsplit(host_shell(*state, "find one two three ! -type d"), "\n", -1);
	size_t configs = 0;

	for (char **path = paths; *path; path++) {
		if (!**path || !guard_watches(policy, *path))
			continue;
		assert_null(guard_of_writing(policy, *path, file_text(*state, *path)).rule);
		configs += g_str_has_suffix(*path, "/config");
	}
	assert_int_equal(configs, 3);
}

static void users_extend_add_and_switch_off_guards(void **state)
{
	g_autofree char *off = g_strdup("[guard shell-environment]\nenabled = false");
	g_autoptr(Policy) policy =
		policy_with(*state, format("%s\n"
	                                   "[guard editor-settings]\npaths = .lvimrc\n"
	                                   "except = .vscode/launch.json\n"
	                                   "[guard git-config]\nsettings = url.*\n"
	                                   "harmless = core.hooksPath=.husky/_\n"
	                                   "[guard ci]\nreason = CI runs it.\npaths = .github/*\n",
	                                   off));

	assert_null(guard_of_creating(policy, ".envrc").rule);
	assert_null(guard_of_creating(policy, ".vscode/launch.json").rule);
	assert_string_equal(guard_of_creating(policy, ".lvimrc").rule, "editor-settings");
	assert_string_equal(guard_of_creating(policy, ".exrc").rule, "editor-settings");
	assert_string_equal(guard_of_creating(policy, ".github/workflows/a.yml").reason,
	                    "CI runs it.");
	assert_string_equal(objection(policy, "", "[url \"a\"]\ninsteadOf = b"), "url.a.insteadof");
	assert_string_equal(objection(policy, "", "[core]\nhooksPath = .husky/_"), "");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(files_that_run_code_are_guarded_at_any_depth),
		scratch_test(every_repository_has_its_configuration_watched),
		scratch_test(a_setting_that_runs_a_program_is_named_however_it_is_spelled),
		scratch_test(the_users_own_settings_may_stay_or_go_but_not_change),
		scratch_test(an_alias_is_harmless_unless_it_could_run_a_program),
		scratch_test(a_repair_reverts_only_the_forbidden_settings),
		scratch_test(a_repository_may_point_only_to_a_guarded_one),
		scratch_test(text_after_a_nul_is_not_overlooked),
		scratch_test(no_jumble_shows_git_a_setting_that_we_miss),
		scratch_test(ordinary_git_work_goes_through),
		scratch_test(users_extend_add_and_switch_off_guards),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
