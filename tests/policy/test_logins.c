#include "policy/logins.h"
#include "tests/support/scratch.h"

static void names_are_told_by_their_words(void **state)
{
	for (const char *const *name =
	             WORDS("NPM_TOKEN", "_auth", "npmAuthIdent", "UV_INDEX_X_USERNAME", "apiKey",
	                   "GITHUB_PAT", "sslKey", "smtpPass", "credential-provider");
	     *name; name++)
		assert_true(names_login(*name));
	for (const char *const *name =
	             WORDS("GIT_AUTHOR_NAME", "PYTHONPATH", "keymap", "registry", "patience");
	     *name; name++)
		assert_false(names_login(*name));
}

static void an_address_loses_its_login_and_its_query(void **state)
{
	static const char *const rows[][2] = {
		{ "https://a:b@example.com/x", "https://example.com/x" },
		{ "a https://tok@example.com b http://u:p@q@example.com/y?sig=1 c",
		  "a https://example.com b http://example.com/y c" },
		{ "postgres://a:b@example.com/db", "postgres://example.com/db" },
		{ "ssh://git@example.com/a", "ssh://git@example.com/a" },
		{ "https://example.com/@scope/a", "https://example.com/@scope/a" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(rows); i++)
		assert_string_equal(until_teardown(urls_without_logins(rows[i][0])), rows[i][1]);
}

static void settings_keep_their_form_without_their_logins(void **state)
{
	static const char *const rows[][2] = {
		{ "\xef\xbb\xbf[global]\r\n# was hush\r\nindex-url = https://a:hush@example.com\r\n",
		  "[global]\r\nindex-url = https://example.com\r\n" },
		{ "[global]\nextra-index-url =\n  https://hush@example.com/a\nproxy = hush\n",
		  "[global]\nextra-index-url =\n  https://example.com/a\n" },
		{ "[registry]\nglobal-credential-providers = [\n\"hush\",\n]\ndefault = \"own\"\n",
		  "[registry]\ndefault = \"own\"\n" },
		{ "[env]\nA = \"hush\"\n[build]\njobs = 2\nown = { index = \"a\", token = \"hush\" }\n",
		  "[build]\njobs = 2\n" },
		{ "npmScopes:\n  own:\n    npmAuthToken: >-\n      hush\n    npmRegistryServer: x\n",
		  "npmScopes:\n  own:\n    npmRegistryServer: x\n" },
		{ "//example.com/:_password=hush\n\"//example.com/:_authToken\" \"hush\"\n@a:registry=x",
		  "@a:registry=x\n" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(rows); i++)
		assert_string_equal(until_teardown(settings_without_logins(rows[i][0])),
		                    rows[i][1]);
	assert_string_equal(
		until_teardown(xml_without_logins(
			"<s><!-- hush --><servers/><proxies>\n<a>hush</a></proxies><db.password>hush</db.password><url>u</url></s>")),
		"<s><servers/><url>u</url></s>");
	assert_string_equal(until_teardown(xml_without_logins("<s><password>hush</s>")), "<s>");
	assert_string_equal(until_teardown(xml_without_logins("<s><!-- hush")), "<s>");
	assert_string_equal(until_teardown(xml_without_logins(
				    "<s><token a/><password a='<'>hush</password></s>")),
	                    "<s><token a/></s>");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(names_are_told_by_their_words),
		scratch_test(an_address_loses_its_login_and_its_query),
		scratch_test(settings_keep_their_form_without_their_logins),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
