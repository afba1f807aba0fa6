/* Takes secrets out of what a host sends back. Each byte of one becomes `*`, so lengths and offsets
 * stay true. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct Redactor Redactor;

Redactor *redactor_new(void);
void redactor_free(Redactor *redactor);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Redactor, redactor_free)

/* It is then known as it is, percent-encoded, and anywhere within base64. */
void redactor_add(Redactor *redactor, const char *secret);
/* Returns whether it found any. */
bool redact(const Redactor *redactor, char *bytes, size_t length);
/* For a stream: how many bytes at the end must wait, since the next might make a secret of them.
 * None do after a line's end. */
size_t redactor_undecided(const Redactor *redactor, const char *bytes, size_t length);
