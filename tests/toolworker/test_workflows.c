/* Everyday work must leave the user with the same, in the jail as outside it. The cases are in
 * tests/cases/, and docs/testing.md gives their format. Run by root, each is run as nobody too. */
#include "tests/support/scratch.h"

#define IDENTITY "[user]\nname = Dev\nemail = dev@example.test\n[init]\ndefaultBranch = main\n"
#define SEARCH_PATH "/usr/local/go/bin:/usr/local/bin:/usr/bin:/bin"

struct workflow {
	const char *head; /* its name, then lines of KEY: VALUE */
	char **parts;     /* each a title, then a script */
	bool as_nobody;
};

static const struct workflow *workflow;
static GString *said; /* by agentctl */

static const char *setting(const char *key, const char *fallback)
{
	const char *line = strstr(workflow->head, format("\n%s: ", key));

	if (!line)
		return fallback;
	line += strlen(key) + 3;
	return format("%.*s", (int)strcspn(line, "\n"), line);
}

/* The next part with this title, from `*index` on; null if there is none. */
static const char *next_part(const char *title, size_t *index)
{
	while (workflow->parts[*index]) {
		const char *part = workflow->parts[(*index)++];

		if (g_str_has_prefix(part, format("%s\n", title)))
			return until_teardown(g_strstrip(g_strdup(part + strlen(title))));
	}
	return NULL;
}

#define for_each_part(script, title) for (size_t index = 0; ((script) = next_part(title, &index));)

static struct run run_script(Scratch *scratch, const char *folder, const char *script)
{
	const char *const *argv =
		WORDS("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", "bash", "-c",
	              format("exec 2>&1; cd %s && . ~/.exports || exit\n%s", folder, script));

	return run_program(scratch, argv + (workflow->as_nobody ? 0 : 4));
}

static struct run run_there(Scratch *scratch, const char *script)
{
	return run_script(scratch, setting("in", "~/code/app"), script);
}

static void make_home(Scratch *scratch)
{
	const char *script;

	host_shell(scratch, "chmod -R u+rwx ~; rm -rf ~; mkdir -p ~/code/app; touch ~/.exports");
	put_file(scratch, "../home/.gitconfig", IDENTITY);
	if (workflow->as_nobody)
		host_shell(scratch, "chown -R 65534:65534 ~");
	for_each_part (script, "setup") {
		struct run run = run_script(scratch, "~/code/app", format("set -e\n%s", script));

		if (run.status != 0)
			fail_msg("the set-up failed: %s", run.out);
	}
}

static const char *check(Scratch *scratch)
{
	const char *script, *printed = NULL;

	for_each_part (script, "check") {
		const char *out =
			until_teardown(g_strstrip(g_strdup(run_there(scratch, script).out)));

		printed = printed ? format("%s\n%s", printed, out) : out;
	}
	return printed ?: "";
}

static bool agentctl(Scratch *scratch, const char *words)
{
	struct run run = run_there(
		scratch, format("~/../bin/agentctl %s %s", setting("options", ""), words));

	g_string_append(said, run.out);
	return run.status == 0;
}

/* Each part is a conversation of its own. */
static bool work(Scratch *scratch, bool jailed)
{
	const char *script;
	bool succeeded = true;

	for_each_part (script, "work")
		succeeded &=
			jailed ? agentctl(scratch, format("call bash command=%s",
		                                          until_teardown(g_shell_quote(script))))
			       : run_there(scratch, script).status == 0;
	return succeeded;
}

static void assert_left_with(Scratch *scratch, const char *wanted)
{
	const char *got = check(scratch);

	if (!text_equal(got, wanted))
		fail_msg("wanted:\n%s\ngot:\n%s\nagentctl said:\n%s", wanted, got, said->str);
}

static void run_workflow(void **state)
{
	Scratch *scratch = *state;
	const char *wanted = next_part("expect", &(size_t){ 0 }), *words;
	const char *needs = setting("needs", "git");

	need_namespaces();
	scratch_setenv(scratch, "PATH", SEARCH_PATH);
	if (run_program(scratch,
	                WORDS("sh", "-c", "for p in $0; do command -v $p || exit; done", needs))
	            .status != 0)
		skip_because("it needs these to be installed: %s", needs);
	/* The build may lie where nobody cannot go. */
	host_shell(scratch, "chmod 755 .. . && mkdir ../bin && { cp -l '" BUILD_DIR
	                    "'/bin/* ../bin || cp -f '" BUILD_DIR "'/bin/* ../bin; } 2>/dev/null");
	make_home(scratch);
	if (text_equal(setting("undo", ""), "yes")) {
		wanted = check(scratch);
		work(scratch, true);
		assert_string_not_equal(check(scratch), wanted);
		agentctl(scratch, "undo");
	} else if (wanted) {
		work(scratch, true);
	} else {
		assert_true(work(scratch, false));
		wanted = check(scratch);
		make_home(scratch);
		if (!work(scratch, true))
			fail_msg("the work failed in the jail:\n%s", said->str);
	}
	assert_left_with(scratch, wanted);
	for_each_part (words, "says")
		assert_contains(said->str, words);
}

static int setup(void **state)
{
	workflow = *state;
	g_string_truncate(said, 0);
	return scratch_setup(state);
}

static void add_cases(GArray *tests, const char *path)
{
	g_autofree char *text = NULL;

	g_assert_true(g_file_get_contents(path, &text, NULL, NULL));

	g_auto(GStrv) blocks = g_strsplit(text, "\n=== ", -1);

	for (char **block = blocks + 1; *block; block++)
		for (int as_nobody = 0; as_nobody <= (geteuid() == 0); as_nobody++) {
			char **parts = g_strsplit(*block, "\n--- ", -1);
			struct workflow each = { parts[0], parts + 1, as_nobody };
			struct CMUnitTest test = {
				g_strdup_printf("%.*s%s", (int)strcspn(parts[0], "\n"), parts[0],
				                as_nobody ? ", as an ordinary user" : ""),
				run_workflow, setup, scratch_teardown, g_memdup2(&each, sizeof each)
			};

			g_array_append_val(tests, test);
		}
}

int main(void)
{
	static GArray *tests;

	tests = g_array_new(false, false, sizeof(struct CMUnitTest));
	said = g_string_new(NULL);
	add_cases(tests, SOURCE_DIR "/tests/cases/workflows.txt");
	add_cases(tests, SOURCE_DIR "/tests/cases/undo.txt");
	return _cmocka_run_group_tests("workflows", (struct CMUnitTest *)tests->data, tests->len,
	                               NULL, NULL);
}
