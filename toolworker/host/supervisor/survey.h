#pragma once

#include "toolworker/host/supervisor/jail.h"

/* Lists in jail->covers the secrets and git hooks that exist now. Runs under the changed root. */
bool survey(struct jail *jail, GError **error);
