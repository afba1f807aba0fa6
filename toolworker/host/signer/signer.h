#pragma once

#include <glib.h>

/* Serves one jail's ssh-agent socket until the proxy hangs up. `agent` is the path of the user's.
 */
G_NORETURN void signer_main(const char *agent, int proxy);
