/* grep and glob on the Linux tree, against ripgrep. */
#include "tests/bench/bench.h"

struct search {
	const char *title, *tool, *pattern;
	const char *const *ripgrep;
	Server *server;
	char *ours, *theirs;
};

static void ours(void *data)
{
	struct search *search = data;

	g_free(search->ours);
	search->ours = call_for_text(search->server, search->tool,
	                             json_pack("{s:s}", "pattern", search->pattern));
}

static void theirs(void *data)
{
	struct search *search = data;

	g_free(search->theirs);
	search->theirs = g_strdup(run(linux_tree, search->ripgrep));
}

/* A result that is cut short ends with a note that counts it all. */
static void expect_same_results(const struct search *search)
{
	g_auto(GStrv) all = g_strsplit(g_strchomp(search->theirs), "\n", -1);
	g_auto(GStrv) shown = g_strsplit(g_strchomp(search->ours), "\n", -1);
	size_t count = g_strv_length(shown);
	const char *note = shown[count - 1][0] == '[' ? shown[--count] : NULL;

	for (size_t i = 0; i < count; i++)
		expect(g_strv_contains((const char *const *)all, shown[i]), "ripgrep lacks %s",
		       shown[i]);
	expect(note ? strstr(note, format(" %u ", g_strv_length(all))) != NULL
	            : count == g_strv_length(all),
	       "ripgrep has %u results, and we have %zu: %s", g_strv_length(all), count, note);
}

#define RIPGREP(...) WORDS("rg", "--no-ignore", "--hidden", __VA_ARGS__)

void bench_search(void)
{
	Server *server = toolworker_start(linux_tree, NULL);
	struct search searches[] = {
		{ "`grep PM_RESUME` in Linux", "grep", "PM_RESUME", RIPGREP("-n", "PM_RESUME") },
		{ "`grep [A-Z]+_SUSPEND`", "grep", "[A-Z]+_SUSPEND",
		  RIPGREP("-n", "[A-Z]+_SUSPEND") },
		{ "`glob **/*.c`", "glob", "**/*.c", RIPGREP("--files", "-g", "*.c") },
	};

	bash(server, "true", ""); /* waits for the first checkpoint */
	for (struct search *search = searches; search < searches + G_N_ELEMENTS(searches);
	     search++) {
		search->server = server;
		compare(search->title, 20, { "ripgrep", theirs, search },
		        { "**toolworker**", ours, search });
		expect_same_results(search);
	}
	server_stop(server);
}
