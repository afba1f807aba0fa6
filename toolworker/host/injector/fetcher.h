/* Where the secrets come from. */
#pragma once

#include "toolworker/host/injector/credential.h"

/* Forks the fetcher, which ends with this process. */
bool fetcher_start(const GPtrArray *credentials, GError **error);
/* The secret as it is now: 8 to 16,384 characters of printable ASCII. For any thread. */
char *fetch_secret(const struct credential *credential, GError **error);
