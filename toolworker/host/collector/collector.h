#pragma once

#include <stddef.h>

#include "common/error.h"

/* `others` are sockets to the monitors of the other connections; -1 for one that could not be told.
 */
G_NORETURN void collector_main(int monitor, const int *others, size_t count);
