#pragma once

#include "agentctl/toolbox.h"

/* Has the toolworker check its log against itself and against the journal, and prints the verdict.
 * Returns false and sets no error if the log was altered. */
bool audit_verify(Toolbox *toolbox, bool is_local, bool as_json, GError **error);
