/* Turns an API's errors into one sentence and a `model_code`. */
#pragma once

#include "agentd/model/http.h"

bool api_error_is_in(const json_t *event);
/* What the last response shows that this server needs, as a set of `enum quirk`. */
unsigned api_error_quirks(const Http *http);

/* These two return false. This is for a status other than 200. */
bool api_error_in_response(const Http *http, const Settings *settings, GError **error);
/* For an error event. `key` may be null. */
bool api_error_in_stream(const GString *data, const char *key, GError **error);
