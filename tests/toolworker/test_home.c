/* The jail's own home and temporary folders, and the user's caches beneath them. */
#include "tests/support/agentctl.h"
#include "tests/support/mcp_client.h"

#define JAR "../home/.m2/repository/old.jar"

static const char *in_jail(Scratch *scratch, const char *setting, const char *command)
{
	return assert_exits(agentctl(scratch, "-o", setting, "call", "bash",
	                             format("command=%s", command)),
	                    0)
	        .out;
}

#define kept(scratch, command) in_jail(scratch, "jail.home=keep", command)

static void the_home_lasts_apart_from_the_users_and_from_other_workspaces(void **state)
{
	kept(*state, "echo warm >~/.entry");
	assert_string_equal(kept(*state, "cat ~/.entry"), "warm\n");
	assert_false(file_exists(*state, "../home/.entry"));
	assert_string_equal(in_jail(*state, "jail.home=fresh", "test -e ~/.entry || echo absent"),
	                    "absent\n");
	in_jail(*state, "jail.home=fresh", "touch ~/.other");
	assert_string_equal(in_jail(*state, "jail.home=fresh", "test -e ~/.other || echo absent"),
	                    "absent\n");
	put_file(*state, "../second/a", "");
	assert_string_equal(agentctl(*state, "--workspace", "../second", "call", "bash",
	                             "command=test -e ~/.entry || echo absent")
	                            .out,
	                    "absent\n");
}

static void a_folder_that_was_just_written_to_is_not_blamed_on_its_reader(void **state)
{
	g_autoptr(Client) client = client_start(*state, NULL);

	for (int i = 0; i < 20; i++) {
		bash(client, format("cd; mkdir .d%d", i));
		assert_lacks(bash(client, format("ls ~/.d%d", i))->text, "not on the host");
	}
	assert_succeeds(bash(client, "touch ~/.d1/new"), ".d1/new is not on the host");
}

static void doctor_gives_its_size_and_reset_home_empties_it(void **state)
{
	put_file(*state, JAR, "jar");
	kept(*state,
	     "head -c 3M /dev/urandom >~/.big; mkdir -p ~/.closed/a ~/.m2/repository/new; ln -s $PWD ~/.link; touch mine; chmod 0 ~/.closed");
	assert_true(
		g_regex_match_simple("holds 3\\.\\d.MiB", agentctl(*state, "doctor").out, 0, 0));

	Client *client = client_start(*state, NULL);

	assert_contains(assert_exits(agentctl(*state, "reset-home"), 1).err, "is using the home");
	client_free(client);
	assert_contains(assert_exits(agentctl(*state, "reset-home"), 0).out, "Emptied");
	assert_string_equal(
		kept(*state, "ls -d ~/.big ~/.closed ~/.m2/repository/new mine 2>/dev/null; true"),
		"mine\n");
	assert_string_equal(file_text(*state, JAR), "jar");
}

static void two_conversations_at_once_each_add_to_a_cache_of_their_own(void **state)
{
	need_namespaces();
	put_file(*state, JAR, "jar");

	Client *first = client_start(*state, NULL), *second = client_start(*state, NULL);

	if (strstr(agentctl(*state, "doctor").out, "no overlay"))
		skip_because("this machine cannot put an overlay on the scratch folder");
	assert_succeeds(bash(first, "cd ~/.m2/repository; echo 1 >>old.jar; touch first"), "");
	assert_succeeds(
		bash(second,
	             "cd ~/.m2/repository; echo 2 >>old.jar; touch second; cat old.jar; ls"),
		"jar2\nold.jar\nsecond\n");
	client_free(first);
	client_free(second);
	assert_string_equal(kept(*state, "cd ~/.m2/repository; cat old.jar; ls"),
	                    "jar1\nfirst\nold.jar\n");
	assert_string_equal(host_shell(*state, "cd ~/.m2/repository; ls; cat old.jar"),
	                    "old.jar\njar");
}

static void what_the_user_adds_to_a_cache_later_is_never_hidden(void **state)
{
	need_namespaces();
	put_file(*state, JAR, "jar");
	if (strstr(agentctl(*state, "doctor").out, "no overlay"))
		skip_because("this machine cannot put an overlay on the scratch folder");

	Client *client = client_start(*state, NULL);

	assert_fails(
		bash(client, "cd ~/.m2/repository; echo jails | tee old.jar >own.jar; cat new.jar"),
		"No such file");
	put_file(*state, "../home/.m2/repository/new.jar", "fetched");
	assert_succeeds(bash(client, "cat ~/.m2/repository/new.jar"), "fetched");
	client_free(client);
	host_shell(*state, "sleep 0.02; echo rebuilt >" JAR); /* past the grain of files' times */
	assert_string_equal(kept(*state, "cd ~/.m2/repository; cat own.jar old.jar"),
	                    "jails\nrebuilt\n");
}

static void what_a_jail_deletes_from_the_users_cache_is_back_next_time(void **state)
{
	need_namespaces();
	put_file(*state, JAR, "jar\n");
	put_file(*state, "../home/.m2/repository/org/lib.jar", "lib\n");
	if (strstr(agentctl(*state, "doctor").out, "no overlay"))
		skip_because("this machine cannot put an overlay on the scratch folder");
	kept(*state, "cd ~/.m2/repository; rm -r old.jar org; mkdir org; echo own >org/own.jar");
	assert_string_equal(kept(*state, "cd ~/.m2/repository; cat old.jar org/*"),
	                    "jar\nlib\nown\n");
	/* The last jail's marks do not pile up. */
	assert_string_equal(host_shell(*state, format("find %s -name dirty | wc -l",
	                                              ((Scratch *)*state)->state)),
	                    "1\n");
}

static void an_env_file_that_a_file_tool_wrote_is_no_secret_until_the_user_changes_it(void **state)
{
	need_namespaces();
	assert_exits(agentctl(*state, "call", "write_file", "path=.env", "content=PORT=1\n"), 0);
	assert_string_equal(kept(*state, "cat .env"), "PORT=1\n");
	host_shell(*state, "echo KEY=hush >>.env");
	assert_lacks(kept(*state, "cat .env ~/.agentd* || true"), "hush");
}

static const char *key_of(const char *path)
{
	return format("%s-%.16s", strrchr(path, '/') + 1,
	              until_teardown(g_compute_checksum_for_string(G_CHECKSUM_SHA256, path, -1)));
}

/* The sample has a line for each file: its path in the state folder, a tab, and printf's format. */
static void a_home_of_version_1_opens(void **state)
{
	Scratch *scratch = *state;

	need_namespaces();
	put_file(scratch, JAR, "jar");
	put_file(scratch, ".gitignore", "node_modules\n");
	put_file(scratch, "node_modules/deep/.env", "KEY=hush\n");
	host_shell(
		scratch,
		format("umask 77; sed \"s|@WORKSPACE_KEY@|%s|; s|@CACHE_KEY@|%s|; s|@UID@|$UID|; s|@WORKSPACE@|$PWD|\" "
	               "'" SOURCE_DIR "/tests/formats/homes-1.txt' | while read -r path text; do "
	               "printf \"$text\" | install -D -m 600 /dev/stdin \"%s/$path\"; done",
	               key_of(scratch->workspace),
	               key_of(format("%s/.m2/repository", scratch->home)), scratch->state));
	assert_string_equal(kept(scratch, "cat ~/.cache/built"), "warm\n");
	assert_lacks(kept(scratch, "cat node_modules/deep/.env"), "hush");
	if (strstr(agentctl(scratch, "doctor").out, "no overlay"))
		skip_because("this machine cannot put an overlay on the scratch folder");
	assert_string_equal(kept(scratch, "cat ~/.m2/repository/fetched.jar"), "jar\n");
}

static void a_home_that_a_tool_has_spoilt_still_serves(void **state)
{
	need_namespaces();
	kept(*state, "echo mine >~/.cargo; ln -s /etc ~/.m2; chmod 0 ~");
	put_file(*state, JAR, "jar");
	put_file(*state, "../home/.cargo/bin/tool", "tool");
	assert_string_equal(
		kept(*state, "cat ~/.m2/repository/old.jar ~/.cargo/bin/tool ~/.cargo.moved-*"),
		"jartoolmine\n");
}

static Result *read_file(Client *client, const char *path)
{
	return call_tool(client, "read_file", "{s:s}", "path", path);
}

static Result *write_file(Client *client, const char *path)
{
	return call_tool(client, "write_file", "{s:s, s:s}", "path", path, "content", "written");
}

static void file_tools_use_what_commands_made_in_the_temporary_folder(void **state)
{
	g_autoptr(Client) client = client_start(*state, NULL);
	const char *tmp =
		bash(client,
	             "echo made >$TMPDIR/shot; ln -s /etc/passwd $TMPDIR/link; printf %s $TMPDIR")
			->text;

	assert_succeeds(read_file(client, format("%s/shot", tmp)), "made");
	assert_succeeds(call_tool(client, "edit_file", "{s:s, s:s, s:s}", "path",
	                          format("%s/shot", tmp), "old_text", "made", "new_text", "edited"),
	                "");
	assert_succeeds(write_file(client, format("%s/new/a", tmp)), "Created");
	assert_succeeds(bash(client, "cat $TMPDIR/shot $TMPDIR/new/a"), "edited\nwritten");
	assert_succeeds(call_tool(client, "glob", "{s:s}", "pattern", format("%s/**/a", tmp)),
	                format("%s/new/a\n", tmp));
	assert_succeeds(call_tool(client, "glob", "{s:s, s:s}", "pattern", "s*", "path", tmp),
	                format("%s/shot\n", tmp));
	assert_succeeds(call_tool(client, "grep", "{s:s, s:s}", "pattern", "edit", "path", tmp),
	                format("%s/shot:1:edited", tmp));
	assert_fails(read_file(client, format("%s/link", tmp)), "Path escapes workspace");
	assert_fails(read_file(client, format("%s/../etc/passwd", tmp)), "Path escapes workspace");
}

static void file_tools_use_listed_folders_by_absolute_path_alone(void **state)
{
	Scratch *scratch = *state;

	put_file(scratch, "../docs/a", "readable");
	put_file(scratch, "../single", "alone");
	put_file(scratch, "../out/a", "");

	g_autoptr(Client) client = client_start(
		scratch, WORDS("-o", "jail.read=../docs;../single", "-o", "jail.write=../out"));

	assert_succeeds(read_file(client, scratch_path(scratch, "../docs/a")), "readable");
	assert_succeeds(read_file(client, scratch_path(scratch, "../single")), "alone");
	assert_succeeds(write_file(client, scratch_path(scratch, "../out/b")), "Created");
	assert_string_equal(file_text(scratch, "../out/b"), "written");
	assert_fails(write_file(client, scratch_path(scratch, "../docs/b")),
	             "Path escapes workspace");
	for (const char *const *path = WORDS("../docs/a", "/etc/passwd", "/usr/bin/env",
	                                     scratch_path(scratch, "../beside"),
	                                     scratch_path(scratch, "../home/.gitconfig"));
	     *path; path++)
		assert_fails(read_file(client, *path), format("Path escapes workspace: %s", *path));
}

static void settings_that_are_too_large_are_left_out_whole_and_named(void **state)
{
	host_shell(*state, "seq -f 'k%.0f=v' 200000 >~/.npmrc");
	assert_string_equal(kept(*state, "cat ~/.npmrc 2>/dev/null | grep -c k1=; true"), "0\n");
	assert_contains(agentctl(*state, "doctor").out,
	                ".npmrc is left out, since it is over 1 MiB");
}

static void settings_that_take_too_long_to_read_stop_the_start(void **state)
{
	host_shell(*state, "yes token | tr -d '\\n' | head -c 1000000 | sed 's/^/a /' >~/.npmrc");
	assert_contains(assert_exits(agentctl(*state, "call", "bash", "command=true"), 2).err,
	                "it takes too long");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(the_home_lasts_apart_from_the_users_and_from_other_workspaces),
		scratch_test(a_folder_that_was_just_written_to_is_not_blamed_on_its_reader),
		scratch_test(doctor_gives_its_size_and_reset_home_empties_it),
		scratch_test(two_conversations_at_once_each_add_to_a_cache_of_their_own),
		scratch_test(what_a_jail_deletes_from_the_users_cache_is_back_next_time),
		scratch_test(what_the_user_adds_to_a_cache_later_is_never_hidden),
		scratch_test(
			an_env_file_that_a_file_tool_wrote_is_no_secret_until_the_user_changes_it),
		scratch_test(a_home_of_version_1_opens),
		scratch_test(settings_that_take_too_long_to_read_stop_the_start),
		scratch_test(settings_that_are_too_large_are_left_out_whole_and_named),
		scratch_test(a_home_that_a_tool_has_spoilt_still_serves),
		scratch_test(file_tools_use_what_commands_made_in_the_temporary_folder),
		scratch_test(file_tools_use_listed_folders_by_absolute_path_alone),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
