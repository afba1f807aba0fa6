/* Looking for a secret in a running jail. */
#pragma once

#include "tests/support/mcp_client.h"

/* Only root can search a process that is not dumpable. */
bool memory_holds(pid_t pid, const char *text);
/* Searches the jail's files and environments from inside, and its processes' memory from outside.
 */
void assert_jail_lacks(Scratch *scratch, Client *client, const char *secret);
