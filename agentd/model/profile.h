/* What is known of one model: from the settings, else from its server, else a safe default. */
#pragma once

#include "agentd/settings.h"

/* What a server has shown, by refusing a request, that it needs. */
enum quirk {
	QUIRK_NO_SUMMARIES = 1 << 0,     /* of reasoning: it will not be asked for them */
	QUIRK_ALTERNATION = 1 << 1,      /* the user may not speak straight after a result */
	QUIRK_ALWAYS_REASONING = 1 << 2, /* every reply goes back with reasoning_content */
};

struct profile {
	char *name; /* null until the server has said which model it has */
	int64_t window;
	bool window_is_assumed;
	int64_t max_tokens; /* 0 if nobody has said */
	int64_t reserve;    /* the part of the window that is kept for the reply */
	bool adaptive_thinking;
	unsigned quirks;
	unsigned revision; /* rises whenever the rest changes */
};

/* `models` is an array of what the server said of its models, or null. */
void profile_update(struct profile *profile, const Config *config, const json_t *models);
