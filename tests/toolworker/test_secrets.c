#include "tests/support/mcp_client.h"

#define SECRET "TOKEN=hunter2\n"

/* A .env file has a stand-in, and what jail.hide names cannot be read at all. */
static void assert_hidden(Client *client, const char *path)
{
	Result *results[] = { call_tool(client, "read_file", "{s:s}", "path", path),
		              bash(client, format("cat '%s'", path)) };

	for (size_t i = 0; i < G_N_ELEMENTS(results); i++) {
		assert_contains(results[i]->text, "hidden from every tool");
		assert_contains(results[i]->text, "jail.show");
		assert_lacks(results[i]->text, "TOKEN");
		assert_int_equal(results[i]->is_error, !strstr(path, "env"));
	}
	assert_lacks(
		call_tool(client, "grep", "{s:s, s:s}", "pattern", "TOKEN", "path", path)->text,
		"hunter2");
}

static void env_files_are_hidden_but_not_their_examples(void **state)
{
	need_namespaces();
	put_file(*state, ".gitignore", ".env*\nnode_modules/\n");
	put_file(*state, ".env", SECRET);
	put_file(*state, "api/.env.production", SECRET);
	put_file(*state, ".env.example", "TOKEN=\n");
	put_file(*state, "node_modules/x/.env", "fixture");

	const char *before = host_shell(*state, "find . | sort");
	g_autoptr(Client) client = client_start(*state, NULL);

	assert_hidden(client, ".env");
	assert_hidden(client, "api/.env.production");
	assert_succeeds(bash(client, "cat .env.example node_modules/x/.env"), "TOKEN=\nfixture");
	assert_string_equal(host_shell(*state, "find . | sort"), before);
}

static void a_secret_cannot_be_moved_linked_or_overwritten(void **state)
{
	need_namespaces();
	put_file(*state, "a/b/.env", SECRET);
	put_file(*state, "a/b/plain", "");

	g_autoptr(Client) client = client_start(*state, NULL);

	for (const char *const *command =
	             WORDS("mv a/b/.env x", "ln a/b/.env x", "rm -f a/b/.env", "echo >a/b/.env",
	                   "chmod 644 a/b/.env", "mv a/b c", "mv a c");
	     *command; command++)
		assert_fails(bash(client, *command), "");
	assert_fails(
		call_tool(client, "write_file", "{s:s, s:s}", "path", "a/b/.env", "content", ""),
		"jail.show");
	assert_succeeds(bash(client, "ln -s a/b/.env y; cat y"), "This is a stand-in");
	assert_string_equal(file_text(*state, "a/b/.env"), SECRET);
	assert_succeeds(bash(client, "ln a/b/plain twin"), ""); /* which would fail across mounts */
}

static void a_secret_stays_hidden_when_the_user_replaces_it(void **state)
{
	need_namespaces();
	put_file(*state, "a/.env", "old");

	g_autoptr(Client) client = client_start(*state, NULL);

	assert_succeeds(bash(client, "touch /tmp/same-jail"), "");
	host_shell(*state, "sed -i s/old/TOKEN=hunter2/ a/.env");
	assert_hidden(client, "a/.env");
	host_shell(*state, "rm a/.env");
	assert_succeeds(bash(client, "ls /tmp"), "same-jail");
	put_file(*state, "a/.env", SECRET);
	assert_hidden(client, "a/.env");
	host_shell(*state, "mv a/.env saved; rmdir a; mkdir a; mv saved a/.env");
	assert_hidden(client, "a/.env");
	assert_fails(bash(client, "mv a b"), "Device or resource busy");
}

static void settings_hide_more_and_show_some(void **state)
{
	need_namespaces();
	put_file(*state, ".gitignore", "build\n");
	put_file(*state, "build/deep/server.pem", SECRET);
	put_file(*state, "private/notes", SECRET);
	put_file(*state, "../docs/key", SECRET);
	put_file(*state, "test/.env", "fixture");

	g_autoptr(Client) client = client_start(
		*state,
		WORDS("-o",
	              format("jail.hide=*.pem;private/;%s", scratch_path(*state, "../docs/key")),
	              "-o", "jail.show=test/.env", "-o", "jail.read=../docs"));

	assert_hidden(client, "build/deep/server.pem");
	assert_hidden(client, "private/notes");
	assert_fails(bash(client, "cat ../docs/key"), "Permission denied");
	assert_succeeds(bash(client, "cat test/.env"), "fixture");
}

static void a_link_named_like_a_secret_hides_only_workspace_files(void **state)
{
	need_namespaces();
	put_file(*state, "config/real", SECRET);
	host_shell(*state, "ln -s config/real .env; ln -s /bin/bash .env.local; ln -s . .env.all");

	g_autoptr(Client) client = client_start(*state, NULL);

	assert_hidden(client, ".env");
	assert_succeeds(bash(client, "cat config/real"), "This is a stand-in");
}

static void existing_git_hooks_are_read_only(void **state)
{
	need_namespaces();
	put_file(*state, ".git/hooks/pre-commit", "original");

	g_autoptr(Client) client = client_start(*state, NULL);

	assert_fails(bash(client, "echo x >.git/hooks/pre-commit"), "Ask the user");
	assert_fails(bash(client, "touch .git/hooks/post-checkout"), "Read-only file system");
	assert_fails(bash(client, "mv .git/hooks .git/old"), "busy");
	assert_fails(bash(client, "mv .git old"), "busy");
	assert_string_equal(file_text(*state, ".git/hooks/pre-commit"), "original");
}

static void toolchains_are_visible_without_their_credentials(void **state)
{
	Scratch *scratch = *state;

	need_namespaces();
	put_file(scratch, "../home/.cargo/bin/mytool", "#!/bin/sh\necho from my toolchain");
	put_file(scratch, "../home/.cargo/credentials.toml", SECRET);
	put_file(scratch, "../home/.nvm/versions/node/v1/etc/npmrc", SECRET);
	put_file(scratch, "../home/.npmrc", SECRET);
	host_shell(scratch, "chmod +x ~/.cargo/bin/mytool");

	g_autoptr(Client) client = client_start(scratch, NULL);

	assert_succeeds(bash(client, "mytool"), "from my toolchain");
	assert_fails(bash(client, "touch ~/.cargo/bin/mytool"), "cannot touch");
	assert_fails(bash(client, "grep -rs hunter2 ~"), "exit status");
	assert_lacks(bash(client, "grep -rs hunter2 ~")->text, "hunter2");
}

static void the_jail_survives_a_secrets_folder_becoming_a_file(void **state)
{
	need_namespaces();
	put_file(*state, "a/.env", SECRET);

	g_autoptr(Client) client = client_start(*state, NULL);

	assert_succeeds(bash(client, "echo kept >/tmp/note"), "");
	host_shell(*state, "mv a b; touch a; rm b/.env");
	assert_succeeds(bash(client, "cat /tmp/note"), "kept");
}

static void an_absolute_pattern_hides_dot_files_too(void **state)
{
	Scratch *scratch = *state;

	need_namespaces();
	put_file(scratch, "keys/.token", SECRET);
	put_file(scratch, "../docs/.token", SECRET);

	g_autoptr(Client) client = client_start(
		scratch,
		WORDS("-o",
	              format("jail.hide=%s/keys/*;%s/docs/*", scratch->workspace, scratch->root),
	              "-o", "jail.read=../docs"));

	assert_hidden(client, "keys/.token");
	assert_lacks(bash(client, "cat ../docs/.token")->text, "hunter2");
	assert_succeeds(bash(client, "ls -A keys ../docs"), "../docs:\n.token\n\nkeys:\n.token");
}

static void a_closed_folder_cannot_be_opened_to_read_its_secrets(void **state)
{
	need_namespaces();
	put_file(*state, "api/.env", SECRET);
	host_shell(*state, "chmod 100 api");

	g_autoptr(Client) client = client_start(*state, NULL);

	assert_lacks(bash(client, "chmod 700 api; cat api/.env")->text, "hunter2");
}

static void a_secret_that_the_user_makes_meanwhile_is_hidden(void **state)
{
	need_namespaces();

	g_autoptr(Client) client = client_start(*state, WORDS("-o", "jail.hide=*.pem"));

	assert_succeeds(bash(client, "sleep 99 &"), "");
	put_file(*state, ".env", SECRET);
	put_file(*state, "new/deep/.env.local", SECRET);
	put_file(*state, "new/key.pem", SECRET);
	assert_hidden(client, ".env");
	assert_hidden(client, "new/deep/.env.local");
	assert_hidden(client, "new/key.pem");
}

static void a_secret_that_the_user_moves_and_then_saves_stays_hidden(void **state)
{
	need_namespaces();
	put_file(*state, "a/.env", SECRET);
	put_file(*state, "b/.env", SECRET);

	g_autoptr(Client) client = client_start(*state, NULL);

	host_shell(*state, "mv a c; mv b/.env b/saved-env");
	assert_hidden(client, "b/saved-env");
	host_shell(*state, "sed -i s/x/y/ c/.env b/saved-env");
	assert_hidden(client, "c/.env");
	assert_hidden(client, "b/saved-env");
}

static void a_tools_own_env_file_is_hidden_once_the_user_fills_it_in(void **state)
{
	need_namespaces();

	g_autoptr(Client) client = client_start(*state, NULL);

	assert_succeeds(bash(client, "echo TOKEN= >.env"), "");
	assert_succeeds(
		call_tool(client, "write_file", "{s:s, s:s}", "path", "a/.env", "content", "A=1"),
		"");
	assert_succeeds(bash(client, "cat .env a/.env"), "TOKEN=\nA=1");
	host_shell(*state, "echo TOKEN=hunter2 >>.env");
	assert_hidden(client, ".env");
}

static void a_committed_env_file_is_hidden_once_the_user_adds_to_it(void **state)
{
	need_namespaces();
	need_program("git");
	host_shell(*state, "git init -q; echo PORT=1 >.env; git add .env");

	g_autoptr(Client) client = client_start(*state, NULL);

	assert_succeeds(bash(client, "echo PORT=2 >.env; git add .env; cat .env"), "PORT=2");
	host_shell(*state, "echo TOKEN=hunter2 >>.env");

	Result *result = bash(client, "cat .env; git diff --exit-code");

	assert_succeeds(result, "PORT=2\n[jail: ");
	assert_lacks(result->text, "hunter2");
}

static void a_worktree_that_the_user_adds_meanwhile_is_not_pruned(void **state)
{
	need_namespaces();
	need_program("git");
	host_shell(
		*state,
		"git init -q; git -c user.name=a -c user.email=a@example.com commit -q --allow-empty -m one");

	g_autoptr(Client) client = client_start(*state, NULL);

	assert_succeeds(bash(client, "git worktree add -q $TMPDIR/own"), "");
	host_shell(*state, "git worktree add -q ../other");
	assert_succeeds(bash(client, "git worktree list"), "/.outside-the-jail");
	assert_succeeds(bash(client, "rm -r $TMPDIR/own; git worktree prune"), "");
	assert_string_equal(host_shell(*state, "ls .git/worktrees; git -C ../other status -sb"),
	                    "other\n## other\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(env_files_are_hidden_but_not_their_examples),
		scratch_test(a_secret_cannot_be_moved_linked_or_overwritten),
		scratch_test(a_secret_stays_hidden_when_the_user_replaces_it),
		scratch_test(settings_hide_more_and_show_some),
		scratch_test(a_link_named_like_a_secret_hides_only_workspace_files),
		scratch_test(existing_git_hooks_are_read_only),
		scratch_test(toolchains_are_visible_without_their_credentials),
		scratch_test(the_jail_survives_a_secrets_folder_becoming_a_file),
		scratch_test(an_absolute_pattern_hides_dot_files_too),
		scratch_test(a_closed_folder_cannot_be_opened_to_read_its_secrets),
		scratch_test(a_secret_that_the_user_makes_meanwhile_is_hidden),
		scratch_test(a_secret_that_the_user_moves_and_then_saves_stays_hidden),
		scratch_test(a_tools_own_env_file_is_hidden_once_the_user_fills_it_in),
		scratch_test(a_committed_env_file_is_hidden_once_the_user_adds_to_it),
		scratch_test(a_worktree_that_the_user_adds_meanwhile_is_not_pruned),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
