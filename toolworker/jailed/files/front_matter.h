/* The YAML between two lines of "---" that begins a SKILL.md, as far as texts at its top level. */
#pragma once

/* On one line, however it was written; null if there is no such key. Lines end in LF. */
char *front_matter_text(const char *document, const char *key);
