/* The inside of a Policy, for the files that implement it. */
#pragma once

#include "policy/pattern.h"

/* One `match` line of a rule. */
struct matcher {
	const struct section *rule;
	Pattern *pattern;
};

struct Policy {
	struct sections sections;
	GArray *matchers; /* of struct matcher: the rules that are on, in order */
};

/* Fails if one of a guard's paths could never match. */
bool guard_check(const struct section *guard, GError **error);
