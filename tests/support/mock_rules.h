/* What the real APIs reject, and how they stream, for mock_model.c. */
#pragma once

#include "common/error.h"
#include "common/json.h"

struct mock_dialect {
	const char *request_line;
	bool needs_key;
	bool (*check)(const json_t *request, GError **error);
	/* `serial` is the request's number, from which ids are made. */
	void (*stream)(GString *out, const json_t *request, const json_t *reply, size_t serial);
};

/* Rejects: unknown members; unpaired, repeated or malformed ids; text before results; blank text;
 * empty messages; and thinking that was altered, or whose
 * system prompt, tools or earlier messages were. */
extern const struct mock_dialect mock_anthropic;
/* Rejects: unpaired ids; arguments that are not JSON in a string; results that are not text. */
extern const struct mock_dialect mock_openai;
/* Rejects: unknown members; storing; strict tools; unpaired ids; items that were altered; a call
 * without the reasoning that led to it; and reasoning that leads to nothing. */
extern const struct mock_dialect mock_responses;

enum imitation {
	IMITATE_NOBODY,
	IMITATE_MISTRAL,       /* the user may not follow a result */
	IMITATE_DEEPSEEK,      /* every assistant message needs reasoning_content */
	IMITATE_UNVERIFIED,    /* OpenAI, for an account that may see no reasoning */
	IMITATE_UNTIED_KEY,    /* Anthropic, for a key that belongs to no workspace */
	IMITATE_IMAGE_DECODER, /* refuses an image whose data is MOCK_BAD_IMAGE */
};

#define MOCK_BAD_IMAGE "QkFEIElNQUdF"

bool mock_check_imitation(enum imitation imitation, const char *request, const json_t *body,
                          GError **error);
