#pragma once

#include "toolworker/jailed/files/file.h"
#include "toolworker/jailed/worker/call.h"

/* The media type if these first bytes are those of an image that models take, or else null. */
const char *image_type(const char *head, size_t length);
/* Refuses an image that a model's API would, since that would end the conversation. */
bool image_attach(struct call *call, const struct file *file, const char *type, GError **error);
