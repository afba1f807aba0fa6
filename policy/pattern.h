/* The `match` line of a rule: a program, then terms that must all hold. See docs/policy.md. */
#pragma once

#include "policy/sections.h"
#include "policy/shell/shell.h"

/* Not the shell's: the policy gives it to a command that the shell walker could not follow. */
#define TRAIT_UNREADABLE (1U << 31)

typedef struct Pattern Pattern;

/* The pattern borrows from `sections`. */
Pattern *pattern_compile(const struct value *line, struct sections *sections, GError **error);
void pattern_free(Pattern *pattern);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Pattern, pattern_free)

bool pattern_matches(const Pattern *pattern, const struct invocation *invocation,
                     const struct place *place);
