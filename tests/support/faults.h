/* Ways to make the machine fail the programs that a test has started. */
#pragma once

#include <sys/resource.h>

#include "tests/support/scratch.h"

/* A number below `limit`. SEED=N gives another series. */
int chance_below(int limit);

/* Gives the test program mounts of its own, if this machine allows. Call it before any thread. */
bool own_the_mounts(void);
/* Puts an empty disk of 8 MiB at the path, or skips the test. */
void disk_mount(const char *path);
/* Takes all its room but `spare` bytes, with a file that has no name. Closing that gives it back.
 */
int disk_fill(const char *path, size_t spare);
/* For a teardown. */
void disk_unmount(void);

int descriptors_of(pid_t pid);
/* Sets the soft limit on the process's descriptors, which RLIM_INFINITY lifts. */
void limit_descriptors(pid_t pid, rlim_t most);

/* Runs SQLite's own check on the stores that match, and asserts that there are some. */
void assert_stores_are_whole(Scratch *scratch, const char *pattern);
