/* The user's own programs: every folder on PATH, and what its programs need. */
#pragma once

#include "toolworker/shared/plan.h"

/* Fills in plan->search_path and plan->shell too. */
void expose_toolchains(Plan *plan);
/* The interpreters of the workspace's Python environments. */
void expose_interpreters(Plan *plan);
/* Shows a folder that a variable such as JAVA_HOME names. */
bool expose_installation(Plan *plan, const char *folder);
/* The first program of this name on the user's PATH that no tool could have put there, or null. */
char *find_trusted_program(const Plan *plan, const char *name);
