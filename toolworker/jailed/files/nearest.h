#pragma once

#include "toolworker/tool.h"

/* For text that is not in a file: appends the passage most like it, and how the two differ. */
void describe_nearest(GString *out, const GString *file, arg_bytes wanted);
