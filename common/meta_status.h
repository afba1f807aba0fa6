/* Our additions that serve an operator. docs/protocol.md says what each one means. */
#pragma once

/* The toolworker's. */
#define METHOD_ACCESS "agentd/access"
#define METHOD_STATUS "agentd/status"
#define METHOD_STOP "agentd/stop"
/* A notification to a client, {reason}: its connection is being ended on purpose. */
#define METHOD_STOPPED "agentd/stopped"
/* In MCP's initialize: the end of this client's input means that it has gone. */
#define META_HANG_UP "agentd/hang_up"

/* agentd's: the tokens that were spent today. */
#define ACP_USAGE "_agentd/usage"
