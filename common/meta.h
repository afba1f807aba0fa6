/* Our additions to MCP and ACP: keys under `_meta`, and methods that are never offered to a model.
 * docs/protocol.md says what each one means. */
#pragma once

/* In MCP's initialize: whom agentd speaks for. */
#define META_UID "agentd/uid"
#define META_CONVERSATION "agentd/conversation"
#define META_SERVERS "agentd/servers"
/* In its result. */
#define META_WORKSPACE "agentd/workspace"
#define META_ISOLATION "agentd/isolation"
/* There, whether the whole jail is read-only; in tools/call, that this call must be. */
#define META_READ_ONLY "agentd/read_only"

/* In tools/list: the one tool that is wanted. In its result: what is wrong with MCP servers. */
#define META_TOOL "agentd/tool"
#define META_NOTICES "agentd/notices"

/* In a tool's definition: its ACP kind, and the argument that best names a call. */
#define META_KIND "agentd/kind"
#define META_SUBJECT "agentd/subject"

/* In tools/call. */
#define META_TURN "agentd/turn"
/* In its result. */
#define META_CALL "agentd/call"
#define META_OUTCOME "agentd/outcome"
#define META_DIFF "agentd/diff"
#define META_CHANGES "agentd/changes"
#define META_PUT_BACK "agentd/put_back"

/* In elicitation/create: the rule that asks, its reason, and the id of the tools/call that waits.
 */
#define META_RULE "agentd/rule"
#define META_REASON "agentd/reason"
#define META_REQUEST "agentd/request"
/* In place of the rule, when it asks whether to keep what guards put back: the call. */
#define META_GUARDED "agentd/guarded"
/* In place of the rule, when a command waits for the network: what it wants, and for how long a
 * yes may last, as a list of the SCOPE_ names. */
#define META_NETWORK "agentd/network"
#define META_SCOPES "agentd/scopes"
#define SCOPE_ONCE "once"
#define SCOPE_CONVERSATION "conversation"
#define SCOPE_ALWAYS "always"
/* In its result: how the approval was given. */
#define META_APPROVAL "agentd/approval"

#define METHOD_AUDIT "agentd/audit"
#define METHOD_AUDIT_VERIFY "agentd/audit_verify"
#define METHOD_POLICY_CHECK "agentd/policy_check"
#define METHOD_DOCTOR "agentd/doctor"
#define METHOD_PROJECT "agentd/project"
#define METHOD_ACTIVITY "agentd/activity"
#define METHOD_RESET_HOME "agentd/reset_home"
#define METHOD_NETWORK "agentd/network"
#define METHOD_CHANGES "agentd/changes"
#define METHOD_DIFF "agentd/diff"
#define METHOD_UNDO "agentd/undo"
#define METHOD_REDO "agentd/redo"
/* Notifications from toolworker. */
#define METHOD_NOTICE "notifications/agentd/notice"
#define METHOD_PUT_BACK "notifications/agentd/put_back"
