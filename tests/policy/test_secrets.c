#include "policy/secrets.h"
#include "tests/support/test.h"

static const char *const none[] = { NULL };

static bool accepts(const char *const *patterns)
{
	struct secrets secrets;
	bool accepted = secrets_init(&secrets, "/srv/work", "/srv", patterns, none, NULL);

	secrets_clear(&secrets);
	return accepted;
}

static bool hides(const char *pattern, const char *path)
{
	struct secrets secrets;

	assert_true(secrets_init(&secrets, "/srv/work", "/srv", WORDS(pattern), none, NULL));

	bool hidden = is_secret(&secrets, path, false);

	secrets_clear(&secrets);
	return hidden;
}

static void a_pattern_means_the_same_however_its_folder_is_spelled(void **state)
{
	for (const char *const *pattern =
	             WORDS("keys/*", "/srv/work/keys/*", "~/work/keys/*", "/srv//work/x/../keys/");
	     *pattern; pattern++) {
		assert_true(hides(*pattern, "keys/.token"));
		assert_true(hides(*pattern, "keys/old/a"));
		assert_false(hides(*pattern, "src/keys.c"));
	}
	assert_true(hides("~/docs/*", "/srv/docs/.a"));
	assert_false(hides("docs/*", "/srv/docs/.a"));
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
		assert_false(accepts(WORDS(*pattern)));
	assert_true(accepts(WORDS("{{name}}", "**/key")));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_pattern_means_the_same_however_its_folder_is_spelled),
		cmocka_unit_test(an_example_is_named_by_a_whole_word),
		cmocka_unit_test(two_stars_match_any_number_of_folders),
		cmocka_unit_test(a_pattern_that_would_hide_too_little_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
