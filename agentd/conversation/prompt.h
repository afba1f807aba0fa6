#pragma once

#include "agentd/blocks.h"
#include "common/error.h"

/* Our blocks, from ACP's. Fails if they say nothing. */
json_t *prompt_from_acp(const json_t *blocks, GError **error);
/* A short line that names a conversation which begins so. */
char *prompt_title(const json_t *prompt);
