/* How times, outcomes and long output read, wherever they are shown. */
#pragma once

#include <stddef.h>
#include <stdint.h>

char *duration_text(int64_t ms);
/* An ISO 8601 time, or null, in the user's time zone. */
char *local_time_text(const char *time);
const char *outcome_style(const char *outcome);

/* Where the last `count` lines of the text begin. */
const char *last_lines(const char *text, int count);
/* A progress bar redraws its line after a carriage return; this trims `line` to the last drawing.
 */
const char *last_drawing(char *line);
/* At most `limit` bytes of the text, then an ellipsis if that is not all. */
char *shortened(const char *text, size_t limit);
