/* Turns an API's errors into one sentence and a `model_code`. Both functions return false. */
#pragma once

#include "agentd/model/http.h"

/* For a status other than 200. */
bool api_error_in_response(const Http *http, const Settings *settings, GError **error);
/* For an error event. `key` may be null. */
bool api_error_in_stream(const GString *data, const char *key, GError **error);
