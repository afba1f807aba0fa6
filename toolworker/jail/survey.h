#pragma once

#include "toolworker/jail/jail.h"

/* Lists in jail->covers the secrets and git hooks that exist now. Runs under the changed root. */
bool survey(struct jail *jail, GError **error);
