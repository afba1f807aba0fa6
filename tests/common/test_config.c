/* Configuration files as people save them. */
#include "common/config.h"
#include "tests/support/scratch.h"

#define CONF "../my séttings.conf"

static Config *load(Scratch *scratch, const char *text, const char *const *overrides)
{
	g_autoptr(GError) error = NULL;

	put_file(scratch, CONF, text);

	Config *config = config_load(
		&(struct options){ (char *)scratch_path(scratch, CONF), NULL, (char **)overrides },
		&error);

	assert_no_error(error);
	return config;
}

static const char *joined(const char *const *list)
{
	return until_teardown(g_strjoinv("|", (char **)list));
}

static void a_file_may_come_from_any_editor(void **state)
{
	for (const char *const *text = WORDS(
		     "[model]\nname=modèle 模\n[jail]\nhide=a;b c\n",
		     "[model]\r\nname=modèle 模\r\n\r\n[jail]\r\nhide=a;b c\r\n",
		     "\xef\xbb\xbf[model]\nname=modèle 模\n[jail]\nhide=a;b c",
		     "\xef\xbb\xbf# Mine\r\n[model]\r\nname=modèle 模\r\n[jail]\r\nhide=a;b c;",
		     " [model] \n\tname = modèle 模 \t\n  # Secrets\n[jail]\nhide = a ; ; b c ; \n",
		     "[jail]\nhide=old\n[model]\nname=modèle 模\n[jail]\nhide=a;b c\n");
	     *text; text++) {
		g_autoptr(Config) config = load(*state, *text, NULL);

		assert_string_equal(config->model.name, "modèle 模");
		assert_string_equal(joined(config->jail.hide), "a|b c");
	}
}

static void values_are_brought_to_one_form(void **state)
{
	g_autoptr(Config) config =
		load(*state,
	             "[jail]\nread=~/my sdk/;/opt//é/../x/;~;/back\\slash\nread_only=True\n"
	             "scratch_size=2g\nisolation=Landlock\n[model]\nmax_tokens=010\n",
	             NULL);

	assert_string_equal(joined(config->jail.read), format("%s/my sdk|/opt/x|%s|/back\\slash",
	                                                      g_get_home_dir(), g_get_home_dir()));
	assert_true(config->jail.read_only);
	assert_int_equal(config->jail.scratch_size, INT64_C(2) << 30);
	assert_int_equal(config->model.max_tokens, 10);
	assert_string_equal(config->jail.isolation, "landlock");
}

static void a_flag_overrides_the_file_and_can_clear_a_list(void **state)
{
	g_autoptr(Config) config = load(*state, "[jail]\nhide=a\nenv=A\n[model]\nretries=1\n",
	                                WORDS("jail.hide=", "jail.env=B=c=d", "tools.dir=here"));

	assert_null(*config->jail.hide);
	assert_string_equal(joined(config->jail.env), "B=c=d");
	assert_int_equal(config->model.retries, 1);
	assert_string_equal(config->tools.dir,
	                    until_teardown(g_canonicalize_filename("here", NULL)));
}

static void a_named_file_overrides_the_users(void **state)
{
	const char *const *check =
		WORDS(PROGRAM("toolworker"), "--check", "--workspace", ".", "--config", CONF);

	put_file(*state, "../home/.config/agentd/agentd.conf", "[jail]\nread=~/absent\n");
	put_file(*state, CONF, "");
	assert_contains(run_program(*state, check).err, "/home/absent");
	put_file(*state, CONF, "[jail]\nread=\n");
	assert_int_equal(run_program(*state, check).status, EXIT_DONE);
}

static void every_program_names_the_file_and_the_mistake(void **state)
{
	static const char *const rows[][2] = {
		{ "[jail]\nraed=/x", "unknown key jail.raed; the nearest known key is jail.read" },
		{ "[netwrok]\nallow=a", "the nearest known key is network.allow" },
		{ "[jail]\nread_only=yes", "'yes' is not one of: true, false" },
		{ "[jail]\nread_only=", "jail.read_only needs a value" },
		{ "[jail]\nread=sdk", "must be an absolute path" },
		{ "[jail]\nread=$HOME/sdk", "must be an absolute path" },
		{ "[jail]\nscratch_size=4GB", "not a whole number" },
		{ "[jail]\nscratch_size=-1", "not a whole number" },
		{ "[jail]\nscratch_size=99999999999999999999", "not a whole number" },
		{ "[model]\nname=\"big\"", "without the quotes" },
		{ "[model]\nname=big # the best", "a comment must be on a line of its own" },
		{ "[model]\nname=mod\xe8le", "save it as UTF-8" },
		{ "\xff\xfe[", "save it as UTF-8" },
		{ "# Mine\r[jail]\rread_only=true\r", ":1: a line ends in CR alone" },
		{ "[jail]\nhide=a;\u00a0b", ":2: this line holds a no-break space" },
		{ "[model]\nname: big", "name: big" },
		{ "name=big", "group" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
		const char *const *commands[] = {
			WORDS(PROGRAM("toolworker"), "--check", "--config", CONF),
			WORDS(PROGRAM("agentd"), "--check", "--config", CONF),
			WORDS(PROGRAM("agentctl"), "tools", "--config", CONF),
		};

		put_file(*state, CONF, rows[i][0]);
		for (size_t j = 0; j < G_N_ELEMENTS(commands); j++) {
			struct run run = run_program(*state, commands[j]);

			assert_contains(run.err, rows[i][1]);
			assert_contains(run.err, "my séttings.conf");
			assert_int_equal(run.status, EXIT_USAGE);
		}
	}
}

static void the_manual_lists_each_key_with_its_default(void **state)
{
	const char *manual = file_text(*state, SOURCE_DIR "/docs/configuration.md");
	int unmatched = 0;

	for (const char *row = manual; (row = strstr(row + 1, "\n| `"));)
		unmatched++;
	for (const struct key *key = config_keys; key->name; key++, unmatched--)
		assert_contains(manual, key->fallback ? format("\n| `%s` | `%s` | ", key->name,
		                                               key->fallback)
		                                      : format("\n| `%s` | | ", key->name));
	assert_int_equal(unmatched, 0);
}

static void a_file_that_cannot_be_read_is_not_passed_over(void **state)
{
	host_shell(*state, "mkdir -p ~/.config/agentd");
	for (const char *const *name = WORDS("policy.conf", "agentd.conf"); *name; name++) {
		host_shell(*state, format("ln -sf moved ~/.config/agentd/%s", *name));

		struct run run = run_program(*state, WORDS(PROGRAM("toolworker"), "--check"));

		assert_int_equal(run.status, 2);
		assert_contains(run.err, *name);
	}
}

static void a_timeout_that_would_stop_every_search_is_refused(void **state)
{
	assert_contains(run_program(*state, WORDS(PROGRAM("toolworker"), "--check", "-o",
	                                          "tools.timeout=0"))
	                        .err,
	                "tools.timeout must be at least 1");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(a_file_may_come_from_any_editor),
		scratch_test(values_are_brought_to_one_form),
		scratch_test(a_flag_overrides_the_file_and_can_clear_a_list),
		scratch_test(a_named_file_overrides_the_users),
		scratch_test(every_program_names_the_file_and_the_mistake),
		scratch_test(the_manual_lists_each_key_with_its_default),
		scratch_test(a_file_that_cannot_be_read_is_not_passed_over),
		scratch_test(a_timeout_that_would_stop_every_search_is_refused),
	};

	g_setenv("XDG_CONFIG_HOME", "/nonexistent", true); /* not the developer's own file */
	return cmocka_run_group_tests(tests, NULL, NULL);
}
