/* Where a provider's API is, and what lets us in. */
#pragma once

#include "agentd/settings.h"

struct maker {
	const char *domain; /* of its own servers */
	const char *base_url;
	const char *url_variable;
	const char *headers_variable;     /* may be null */
	const char *const *key_variables; /* the first that is set counts */
	bool key_optional;                /* away from its own servers */
};

bool endpoint_find_url(Settings *settings, const struct maker *maker, GError **error);
bool endpoint_find_headers(Settings *settings, const struct maker *maker, GError **error);
/* Sets `key`, or `key_problem`, or neither if this server needs none. A daemon without a key still
 * starts, so that it can tell its clients what is wrong. */
void endpoint_find_key(Settings *settings, const struct maker *maker);

enum secrecy {
	WITH_SECRETS,
	FOR_MESSAGES, /* with no password and no query */
};

/* `path` is already escaped, and goes below the base URL. */
char *endpoint_url(const Settings *settings, const char *path, enum secrecy secrecy);
/* Whether the host is `domain`, or below it. */
bool endpoint_is_at(const Settings *settings, const char *domain);
