/* The part of JSON Schema that tools' arguments are checked against. */
#pragma once

#include "common/error.h"
#include "toolworker/tool.h"

json_t *schema_from_params(const struct param *params);
/* Refuses a keyword that schema_apply() would not enforce. */
bool schema_is_usable(json_t *schema, GError **error);

/* The arguments with defaults filled in, and with numbers and booleans that came as strings
 * converted; null if they do not fit. */
json_t *schema_apply(json_t *schema, json_t *arguments, GError **error);
