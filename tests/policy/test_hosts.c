#include <netdb.h>

#include "policy/hosts.h"
#include "tests/support/test.h"

static bool allows(const char *const *allowed, const char *text)
{
	struct endpoint endpoint;

	return endpoint_parse(text, &endpoint) && hosts_allow(allowed, &endpoint);
}

static void only_listed_hosts_and_ports_are_allowed(void **state)
{
	const char *const *list =
		WORDS("Example.com", "*.example.org", "git.example.net:22", "[::1]:81");

	for (const char *const *yes =
	             WORDS("example.com:443", "EXAMPLE.COM.:80", "a.b.example.org:443",
	                   "git.example.net:22", "[0:0::1]:81");
	     *yes; yes++)
		if (!allows(list, *yes))
			fail_msg("%s was refused", *yes);
	for (const char *const *no =
	             WORDS("example.com:22", "www.example.com:443", "example.com.evil.test:443",
	                   "example.org:443", "badexample.org:443", ".example.org:443",
	                   "git.example.net:443", "evil.test#.example.org:443", "a@example.com:443",
	                   "example.com:65979", "example.com:", "[::1]:80", "[", "", ":443");
	     *no; no++)
		if (allows(list, *no))
			fail_msg("%s was allowed", *no);
	assert_false(allows((const char *const[]){ NULL }, "example.com:443"));
}

static void an_entry_of_another_form_is_an_error(void **state)
{
	for (const char *const *bad = WORDS("*", "https://example.com", "example.com/x",
	                                    "a.com, b.com", "*.0.1", "a.*.com", "example.com:0");
	     *bad; bad++) {
		g_autoptr(GError) error = NULL;

		assert_false(hosts_check(WORDS("example.com", *bad), &error));
		assert_contains(error->message, *bad);
	}
}

/* Parses only: nothing is looked up or sent. */
static bool is_public(const char *text)
{
	struct addrinfo *parsed;

	assert_int_equal(getaddrinfo(text, NULL, &(struct addrinfo){ AI_NUMERICHOST }, &parsed), 0);

	bool answer = address_is_public(parsed->ai_addr);

	freeaddrinfo(parsed);
	return answer;
}

static void special_addresses_are_known_in_every_disguise(void **state)
{
	for (const char *const *special = WORDS(
		     "127.0.0.1", "0.0.0.0", "10.1.2.3", "172.16.0.1", "172.31.255.255",
		     "192.168.1.1", "169.254.169.254", "100.64.0.1", "224.0.0.1", "255.255.255.255",
		     "::", "::1", "fe80::1", "fd00::1", "ff02::1", "::ffff:127.0.0.1", "::10.0.0.1",
		     "64:ff9b::10.0.0.1", "2002:c0a8:101::", "2001::1");
	     *special; special++)
		if (is_public(*special))
			fail_msg("%s counts as public", *special);
	for (const char *const *usual =
	             WORDS("1.1.1.1", "172.15.255.255", "172.32.0.0", "100.128.0.0", "2606:4700::1",
	                   "::ffff:1.1.1.1", "64:ff9b::1.1.1.1");
	     *usual; usual++)
		if (!is_public(*usual))
			fail_msg("%s counts as special", *usual);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_listed_hosts_and_ports_are_allowed),
		cmocka_unit_test(an_entry_of_another_form_is_an_error),
		cmocka_unit_test(special_addresses_are_known_in_every_disguise),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
