/* Small things that the file tools all need to know about text. */
#pragma once

#include "toolworker/jailed/files/file.h"
#include "toolworker/jailed/worker/call.h"

/* One iconv conversion, with an error that names the encoding. */
GString *recode(const GString *bytes, const char *to, const char *from, GError **error);

/* The number of the line that holds the byte at `offset`. */
size_t line_at(const char *text, size_t offset);

/* Gives clients the whole lines in which `before` and `after` differ. `before` is null for a new
 * file. Leaves out a change too large to show. */
void attach_diff(struct call *call, const struct file *file, const GString *before,
                 const GString *after);
