/* A [credential], as the launcher describes it. The secret itself is not here. */
#pragma once

#include "common/json.h"
#include "policy/hosts.h"

struct credential {
	size_t index;
	const char *name, *placeholder;
	const char *variable, *file, *command; /* the last two may be null */
	/* Each ends with null. No methods, or no paths, means any. */
	const char **hosts, **methods, **paths, **headers;
};

/* Of struct credential, which borrow their text from `list`. */
GPtrArray *credentials_from_json(json_t *list);
