/* agentd's configuration keys: section, name, kind, default, and any choices. */
#pragma once

/* What the anthropic provider uses when model.name is not set. */
#define DEFAULT_CLAUDE_MODEL "claude-sonnet-5-6"

#define MODEL_KEYS(KEY) \
	KEY(model, provider, CHOICE, "anthropic", "anthropic|openai|script") \
	KEY(model, name, TEXT, NULL) \
	KEY(model, max_tokens, NUMBER, "0") \
	KEY(model, context_tokens, NUMBER, "0") \
	KEY(model, effort, TEXT, NULL) \
	KEY(model, base_url, TEXT, NULL) \
	KEY(model, headers, LIST, NULL) \
	KEY(model, key_file, PATH, NULL) \
	KEY(model, ca_file, PATH, NULL) \
	KEY(model, retries, NUMBER, "6") \
	KEY(model, timeout, NUMBER, "300") \
	KEY(model, script, PATH, NULL)

#define ANTHROPIC_KEYS(KEY) \
	KEY(anthropic, version, CHOICE, "2023-06-01", "2023-06-01|2026-10-21") \
	KEY(anthropic, thinking, CHOICE, "auto", "auto|default|adaptive")

#define OPENAI_KEYS(KEY) \
	KEY(openai, api, CHOICE, "auto", "auto|chat|responses") \
	KEY(openai, max_tokens_field, CHOICE, "auto", "auto|max_tokens|max_completion_tokens")

#define AGENT_KEYS(KEY) \
	KEY(agent, max_steps, NUMBER, "200") \
	KEY(agent, max_turn_tokens, NUMBER, "5000000") \
	KEY(agent, tokens_per_day, NUMBER, "0") \
	KEY(agent, keep_days, NUMBER, "0") \
	KEY(agent, workers, LIST, NULL) \
	KEY(agent, shared, FLAG, "false") \
	KEY(agent, connections_per_user, NUMBER, "256") \
	KEY(agent, conversations_per_user, NUMBER, "256") \
	KEY(agent, history_per_user, NUMBER, "512M")

#define AGENTD_SECTIONS(SECTION) \
	SECTION(model, MODEL_KEYS) \
	SECTION(anthropic, ANTHROPIC_KEYS) \
	SECTION(openai, OPENAI_KEYS) \
	SECTION(agent, AGENT_KEYS)
