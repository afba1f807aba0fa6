#include "policy/secrets.h"
#include "tests/support/test.h"

static const char *const none[] = { NULL };

static bool hides(const char *pattern, const char *path)
{
	return is_secret(&(struct secrets){ WORDS(pattern), none }, path, false);
}

static void an_example_is_named_by_a_whole_word(void **state)
{
	assert_true(hides(NULL, ".env.district"));
	assert_true(hides(NULL, "a/.env.sampler"));
	assert_false(hides(NULL, ".env.dist"));
	assert_false(hides(NULL, ".env.example.local"));
	assert_false(hides(NULL, ".env.production-sample"));
}

static void two_stars_match_any_number_of_folders(void **state)
{
	for (const char *const *path =
	             WORDS("a/b/k.pem", "a/x/b/k.pem", "a/b/x/y/k.pem", "a/x/b/y/k.pem");
	     *path; path++)
		assert_true(hides("a/**/b/**/*.pem", *path));
	assert_false(hides("a/**/b/**/*.pem", "a/xb/k.pem"));
	assert_false(hides("a/*.pem", "a/x/k.pem"));
}

static void a_pattern_that_would_hide_too_little_is_refused(void **state)
{
	for (const char *const *pattern = WORDS("*.{pem,key}", "/srv/**/key", "~/**/key"); *pattern;
	     pattern++)
		assert_false(secrets_check(&(struct secrets){ WORDS(*pattern), none }, NULL));
	assert_true(secrets_check(&(struct secrets){ WORDS("{{name}}", "**/key"), none }, NULL));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_example_is_named_by_a_whole_word),
		cmocka_unit_test(two_stars_match_any_number_of_folders),
		cmocka_unit_test(a_pattern_that_would_hide_too_little_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
