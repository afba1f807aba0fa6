#pragma once

#include "toolworker/jailed/files/file.h"
#include "toolworker/jailed/worker/call.h"

/* The media type if these first bytes are those of an image that models take, or else null. */
const char *image_type(const char *head, size_t length);
/* As {data, mimeType}. Refuses an image that a model's API would, since that would end the
 * conversation. */
json_t *image_encode(const char *name, const GString *bytes, GString *caption, GError **error);
/* The same for a file, as the call's result. */
bool image_attach(struct call *call, const struct file *file, GError **error);
