/* docs/limits.md says what the code does. */
#include "common/config.h"
#include "tests/support/scratch.h"

/* The groups of the first match, or null. */
static char **captures(const char *pattern, const char *text)
{
	g_autoptr(GRegex) regex = g_regex_new(pattern, 0, 0, NULL);
	g_autoptr(GMatchInfo) match = NULL;

	return g_regex_match(regex, text, 0, &match) ? g_match_info_fetch_all(match) : NULL;
}

/* Such as 1,024 bytes, 16 MiB or 0.1 s. Times are in the unit that ends the constant's name. */
static int64_t documented(const char *cell, const char *name)
{
	g_autoptr(GString) digits = g_string_new(cell);
	char *unit;

	g_string_replace(digits, ",", "", 0);

	double value = g_ascii_strtod(digits->str, &unit);

	if (g_str_has_suffix(unit, "iB"))
		value *= unit[1] == 'K' ? 1 << 10 : unit[1] == 'M' ? 1 << 20 : 1 << 30;
	if (text_equal(unit, " s"))
		value *= g_str_has_suffix(name, "_US")   ? 1e6
		         : g_str_has_suffix(name, "_MS") ? 1e3
		                                         : 1;
	return (int64_t)value;
}

/* The shell works out the constant's expression. */
static int64_t coded(Scratch *scratch, const char *name, const char *file)
{
	const char *source = file_text(scratch, format(SOURCE_DIR "/%s", file));
	g_auto(GStrv) found =
		captures(format("\\b%s (?:= |\\()((?:[0-9 *<]|G_USEC_PER_SEC)+)[,)\n/]", name),
	                 source ?: "");

	if (!found)
		return -1;
	return g_ascii_strtoll(
		host_shell(scratch, format("G_USEC_PER_SEC=1000000; echo $((%s))", found[1])), NULL,
		10);
}

static int64_t preset(const char *name)
{

	for (const struct key *key = config_keys; key->name; key++)
		if (text_equal(key->name, name)) {
			char *unit;
			int64_t number = g_ascii_strtoll(key->fallback, &unit, 10);

			return number * (*unit ? documented(format("1 %siB", unit), name) : 1);
		}
	return -1;
}

static void each_limit_in_the_manual_is_the_one_in_the_code(void **state)
{
	g_auto(GStrv) rows = g_strsplit(file_text(*state, SOURCE_DIR "/docs/limits.md"), "\n", -1);
	int checked = 0;

	for (char **row = rows; *row; row++) {
		g_auto(GStrv) cells = captures(
			"^\\|[^|]+\\| ([^|]+) \\|[^|]+\\| `([^`]+)`(?: in `([^`]+)`)?", *row);

		if (!cells)
			continue;
		if ((cells[3] ? coded(*state, cells[2], cells[3]) : preset(cells[2])) !=
		    documented(cells[1], cells[2]))
			fail_msg("the code differs from: %s", *row);
		checked++;
	}
	assert_true(checked > 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(each_limit_in_the_manual_is_the_one_in_the_code),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
