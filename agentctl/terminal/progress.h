/* How a tool call looks while it runs, and the words and colours for how it ended. */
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

char *duration_text(int64_t ms);
/* An ISO 8601 time, or null, in the user's time zone. */
char *local_time_text(const char *time);
const char *outcome_style(const char *outcome);
/* Where the last `count` lines of the text begin. */
const char *last_lines(const char *text, int count);
