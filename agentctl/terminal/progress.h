/* How a tool call looks while it runs. */
#pragma once

#include <stdint.h>

#include "agentctl/terminal/styled.h"

typedef struct {
	char *title;
	int64_t started; /* on the monotonic clock */
	GString *output; /* only its end */
} Progress;

Progress *progress_new(const char *title);
void progress_free(Progress *progress);
void progress_add(Progress *progress, const char *output);
int64_t progress_ms(const Progress *progress);
/* Appends rows for the live area: a spinner, the title, the time, and the latest output. */
void progress_draw(const Progress *progress, GString *rows);
