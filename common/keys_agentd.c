#include "common/keys.h"

const struct key agentd_keys[] = {
	{ "model.provider", KEY_CHOICE, "anthropic", "anthropic|script" },
	{ "model.name", KEY_TEXT, "claude-sonnet-4-6" },
	{ "model.max_tokens", KEY_NUMBER, "8000" },
	{ "model.base_url", KEY_TEXT },
	{ "model.key_file", KEY_PATH },
	{ 0 },
};
