/* Policy files, read and laid over one another. They look like key files, but GKeyFile has no line
 * numbers and no repeated keys, and would take the backslashes out of shell commands. */
#pragma once

#include "policy/policy.h"

/* A [tool NAME] section rules under the name "tool:NAME". */
#define TOOL_PREFIX "tool:"

enum section_kind {
	SECTION_RULE,
	SECTION_TOOL,
	SECTION_PATHS,
	SECTION_GUARD,
	SECTION_REBUILDABLE,
};

enum field {
	FIELD_ENABLED,
	FIELD_VERDICT,
	FIELD_REASON,
	FIELD_MATCH,
	FIELD_CATCHES,
	FIELD_SPARES,
	FIELD_PATHS,
	FIELD_GIT_CONFIGS,
	FIELD_GIT_POINTERS,
	FIELD_SETTINGS,
	FIELD_EXCEPT,
	FIELD_HARMLESS,
	FIELD_ALIASES,
	FIELD_NAMES,
	FIELD_MARKERS,
	FIELD_COUNT,
};

struct value {
	const char *text;
	const char *file;
	unsigned line;
	struct value *next;
};

struct section {
	enum section_kind kind;
	const char *name;
	struct value heading;              /* where it first appears */
	struct value *values[FIELD_COUNT]; /* a list for each key */
	bool born_allowing;                /* the first verdict that it was given is "allow" */
};

struct sections {
	GPtrArray *all; /* of struct section, in the order in which they first appear */
	GPtrArray *memory;
	GStringChunk *text;
};

#define for_each_value(each, section, key) \
	for (const struct value *each = (section)->values[key]; each; each = each->next)

/* Like failure(), with the file and the line in front. */
#define failure_at(error, value, format, ...) \
	failure(error, "%s:%u: " format, (value)->file, (value)->line, ##__VA_ARGS__)

struct sections sections_new(void);
void sections_clear(struct sections *sections);
bool sections_read(struct sections *sections, const char *file, const char *text, size_t length,
                   GError **error);
/* Fails if a section lacks something that it needs, once every file has been read. */
bool sections_check(const struct sections *sections, GError **error);

const struct section *sections_find(const struct sections *sections, enum section_kind kind,
                                    const char *name);
bool section_enabled(const struct section *section);
enum verdict section_verdict(const struct section *section);
/* Null if there is none. */
const char *section_reason(const struct section *section);
