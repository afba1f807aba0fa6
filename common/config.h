/* Defaults, then agentd.conf in /etc/agentd and in $XDG_CONFIG_HOME/agentd, then --config, then -o.
 * Every value is checked on loading. All three programs know every key, so one file can serve all
 * three and a misspelt key is an error everywhere. */
#pragma once

#include <stdint.h>

#include "common/keys_agentd.h"
#include "common/keys_toolworker.h"
#include "common/options.h"

enum key_kind {
	KEY_TEXT,
	KEY_FLAG,
	KEY_NUMBER, /* 0 or more; may end in K, M or G, which are powers of 1024 */
	KEY_CHOICE,
	KEY_PATH, /* absolute, or beginning with ~; on the command line, relative too */
	KEY_LIST, /* separated by ; */
	KEY_PATHS,
};

/* Text is null when empty. A list ends with null, and is never null itself. */
typedef const char *value_TEXT, *value_CHOICE, *value_PATH;
typedef const char *const *value_LIST, *const *value_PATHS;
typedef bool value_FLAG;
typedef int64_t value_NUMBER;

#define CONFIG_FIELD(section, name, kind, ...) value_##kind name;
#define CONFIG_SECTION(section, KEYS) \
	struct { \
		KEYS(CONFIG_FIELD) \
	} section;

/* Each [credential NAME] is a struct credential_section in the array config->credential. */
#define NAMED_STRUCT(section, KEYS) \
	struct section##_section { \
		const char *name; \
		KEYS(CONFIG_FIELD) \
	};
#define NAMED_ARRAY(section, KEYS) GPtrArray *section;

NAMED_SECTIONS(NAMED_STRUCT)

/* The key jail.read_only is config->jail.read_only. */
typedef struct {
	AGENTD_SECTIONS(CONFIG_SECTION)
	TOOLWORKER_SECTIONS(CONFIG_SECTION)
	NAMED_SECTIONS(NAMED_ARRAY)
	const char *state_dir;
	const char *folders[3]; /* searched for configuration, existing or not, in order */
	GPtrArray *memory;      /* owns all the text above */
} Config;

Config *config_load(const struct options *options, GError **error);
/* Sets one key, as a line of a file would. */
bool config_set(Config *config, const char *name, const char *text, GError **error);
/* Whether it can name a section, a profile or a home. */
bool config_is_name(const char *name);
void config_free(Config *config);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Config, config_free)

struct key {
	const char *name; /* SECTION.KEY, or literally "SECTION NAME.KEY" */
	enum key_kind kind;
	size_t offset; /* in a Config, or in a named section */
	const char *fallback;
	const char *choices; /* separated by | */
	size_t array, size;  /* of a named section: its array's offset in a Config, and its size */
};

/* Ends with an empty row. */
extern const struct key config_keys[];
