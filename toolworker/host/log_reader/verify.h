#pragma once

#include "common/error.h"
#include "common/json.h"
#include "toolworker/shared/audit/seal.h"

/* Follows the whole chain. `anchor`, unless its seq is 0, is a link that was kept elsewhere, and
 * that the chain must hold. Returns {intact, records, first, last, head, torn, problems}. */
json_t *audit_verify(int folder, const struct chain_link *anchor, GError **error);
