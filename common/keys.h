/* Every configuration key, declared once. All three programs know them all, so one file can serve
 * all three and a misspelt key is an error everywhere. */
#pragma once

enum key_kind {
	KEY_TEXT,
	KEY_FLAG,
	KEY_NUMBER, /* 0 or more; may end in K, M or G, which are powers of 1024 */
	KEY_CHOICE,
	KEY_PATH, /* absolute, or beginning with ~; on the command line, relative too */
	KEY_LIST, /* separated by ; */
	KEY_PATHS,
};

struct key {
	const char *name; /* SECTION.KEY */
	enum key_kind kind;
	const char *fallback;
	const char *choices; /* separated by | */
};

/* Each ends with an empty row. */
extern const struct key agentd_keys[], toolworker_keys[];
