/* A turn as a person sees it: the model's words on stdout, and its activity on stderr. */
#pragma once

#include "common/json.h"

typedef struct Transcript Transcript;

Transcript *transcript_new(void);
void transcript_free(Transcript *transcript);

/* Takes one of a conversation's events. */
void transcript_add(Transcript *transcript, const json_t *event);
/* Brings the live area up to date, with the rows of `footer` last. */
void transcript_draw(Transcript *transcript, const char *footer);
