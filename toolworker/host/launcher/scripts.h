/* Users' own tools: each executable file in tools.dir. They are read at start, and run in the jail.
 */
#pragma once

#include "common/error.h"
#include "toolworker/shared/catalogue.h"

/* In order of name. Empty if `folder` is null. */
GPtrArray *scripts_load(const char *folder, GError **error);
bool scripts_register(const GPtrArray *scripts, Catalogue *catalogue, GError **error);
