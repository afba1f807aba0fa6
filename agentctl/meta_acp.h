/* The names of agentd's additions to ACP. */
#pragma once
#define ACP_META_TOOL "agentd/tool"
#define ACP_META_OUTPUT "agentd/output"
#define ACP_META_USAGE "agentd/usage"
#define ACP_META_WORKERS "agentd/workers"
#define ACP_NOTICE "_agentd/notice"
