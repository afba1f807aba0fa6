/* Our additions to ACP. Permission requests and finished calls also carry the keys of meta.h. */
#pragma once

/* In the result of initialize: the toolworkers' socket addresses, as a list of strings. */
#define ACP_META_WORKERS "agentd/workers"

/* In session/new, session/load and session/resume, from agentd's own user: the toolworker to use.
 */
#define ACP_META_WORKER "agentd/worker"

/* In a tool_call: the tool's name. */
#define ACP_META_TOOL "agentd/tool"
/* In a tool_call_update: what a running call has printed since the last one. */
#define ACP_META_OUTPUT "agentd/output"

/* In the result of session/prompt and of ACP_COMPACT: the tokens spent, as {input, cached, output}.
 * `cached` is the part of `input` that was read from the provider's cache. */
#define ACP_META_USAGE "agentd/usage"

/* A notification to the client, {sessionId, text}: a retry, a compaction or a warning. */
#define ACP_NOTICE "_agentd/notice"

/* A request, {sessionId, focus}: summarise the conversation now. It is answered, and can be
 * cancelled, like session/prompt. */
#define ACP_COMPACT "_agentd/compact"

/* A request, {sessionId, text}: something that the model should know, such as what the user undid.
 * It is stored at once, and goes to the model with the next prompt. The result is {}. */
#define ACP_NOTE "_agentd/note"

/* More requests, each with a sessionId; docs/protocol.md gives the rest. */
#define ACP_STEER "_agentd/steer"
#define ACP_CALL "_agentd/call"
#define ACP_REWIND "_agentd/rewind"
#define ACP_MODEL "_agentd/model"
#define ACP_NETWORK "_agentd/network"
#define ACP_STATUS "_agentd/status"
