#pragma once

#include "common/error.h"
#include "common/json.h"

/* Makes a CA, and with it one certificate for all of `hosts`, a list of HOST:PORT. Gives "ca",
 * "certificate" and "key", in PEM. The CA's own key is dropped, so it never vouches for more. */
json_t *certificates_make(json_t *hosts, GError **error);
