/* What every test includes. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "common/error.h"
#include "common/json.h"
#include "common/scope.h"
#include "common/text.h"

#define PROGRAM(name) BUILD_DIR "/bin/" name
/* One of tests/support/programs/. */
#define HELPER(name) BUILD_DIR "/tests/" name

#define assert_contains(text, part) check_contains(text, part, true, __FILE__, __LINE__)
#define assert_lacks(text, part) check_contains(text, part, false, __FILE__, __LINE__)
void check_contains(const char *text, const char *part, bool wanted, const char *file, int line);

#define assert_no_error(error) assert_string_equal((error) ? (error)->message : "", "")

#define skip_because(...) \
	do { \
		print_message("skipped: " __VA_ARGS__); \
		print_message("\n"); \
		skip(); \
	} while (0)

/* Polls for up to ten seconds. */
#define assert_eventually(condition) \
	do { \
		for (int tries = 0; !(condition); tries++) { \
			if (tries == 1000) \
				fail_msg("it never came true: %s", #condition); \
			g_usleep(10000); \
		} \
	} while (0)

/* A file in shared/ beside the checkout, which holds others' recordings and schemas. Skips the test
 * if it is not there. */
char *reference_path(const char *name);
