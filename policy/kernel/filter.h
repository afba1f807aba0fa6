/* A seccomp filter: a list of rules, of which the first that fits a system call decides.
 * libseccomp only gives the numbers. Its compiler takes a millisecond, in each process. */
#pragma once

#include <linux/seccomp.h>
#include <stdint.h>

#include "common/error.h"

enum {
	MOST_CONDITIONS = 2
};

/* Holds if the argument has this value in the bits of the mask; so always, if all is zero. */
struct condition {
	unsigned argument;
	uint64_t mask, value;
};

#define FAIL_WITH(code) (SECCOMP_RET_ERRNO | (code))

/* For each call's number, the steps of its rules. */
typedef GPtrArray Filter;

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Filter, g_ptr_array_unref)

Filter *filter_new(void);
/* Passes over a name that this architecture or this libseccomp lacks. `conditions` may be null. */
void filter_add(Filter *filter, const char *name,
                const struct condition conditions[MOST_CONDITIONS], uint32_t action);
/* Needs no_new_privs. Whatever the rules, a call with another architecture's numbers kills. */
bool filter_load(const Filter *filter, uint32_t otherwise, GError **error);
