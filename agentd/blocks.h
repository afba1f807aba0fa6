/* A message is {role, content: [BLOCK...]}, in the shape of Anthropic's API whatever the provider:
 *
 *   text         {text}
 *   image        {source: {type: "base64", media_type, data}}
 *   tool_use     {id, name, input}
 *   tool_result  {tool_use_id, content: [text or image...], is_error}
 *
 * Blocks of other types, such as thinking, mean something only to the provider that made them. */
#pragma once

#include <stdbool.h>

#include "common/json.h"

/* In a tool_use: the arguments as the model wrote them, if they were not a JSON object. */
#define BLOCK_UNPARSED "agentd/unparsed"
/* In a tool_use: members that an OpenAI-compatible server put on the call, and wants back. */
#define BLOCK_EXTRAS "agentd/extras"
/* In a tool_use and its tool_result: the server's own id, where it needs that back, and others
 * would refuse it. */
#define BLOCK_SERVER_ID "agentd/server_id"
/* In a block of a reply: the item of OpenAI's Responses API that it was made from. */
#define BLOCK_ITEM "agentd/item"

bool block_is(const json_t *block, const char *type);
/* Whether it is a text of nothing but white space, which the APIs reject. */
bool block_is_blank(const json_t *block);
/* The text of all blocks of this type, with a blank line between them. */
char *blocks_text(const json_t *blocks, const char *type);

json_t *block_text(const char *text);
/* From an image as MCP and ACP send it, {mimeType, data}. One that no API would take becomes a text
 * that says so. */
json_t *block_image(const json_t *image);
/* The way back, for a text or an image. */
json_t *block_for_client(json_t *block);
