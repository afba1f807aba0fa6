#include "agentd/caller.h"

#include "common/meta_acp.h"
#include "common/text.h"

static void run_once(struct caller *caller, uint64_t timeout_us)
{
	int r = sd_event_run(caller->loop, timeout_us);

	if (r < 0)
		g_error("cannot wait for events: %s", g_strerror(-r));
}

void caller_wait(struct caller *caller)
{
	run_once(caller, UINT64_MAX);
}

bool caller_sleep(struct caller *caller, int64_t ms)
{
	int64_t left = ms * 1000, until = g_get_monotonic_time() + left;

	for (; left > 0 && !caller->halt; left = until - g_get_monotonic_time())
		run_once(caller, left);
	return !caller->halt;
}

void caller_update(struct caller *caller, const char *kind, json_t *details)
{
	json_t *update = json_pack("{s:s}", "sessionUpdate", kind);

	json_object_update_new(update, details);
	rpc_notify(caller->rpc, "session/update",
	           json_pack("{s:s, s:o}", "sessionId", caller->session, "update", update));
}

void caller_chunk(struct caller *caller, const char *kind, const json_t *text)
{
	if (json_string_length(text) > 0)
		caller_update(caller, kind,
		              json_pack("{s:{s:s, s:O}}", "content", "type", "text", "text", text));
}

void caller_notice(struct caller *caller, const char *format, ...)
{
	g_autofree char *text = FORMAT_ARGUMENTS(format);

	rpc_notify(caller->rpc, ACP_NOTICE,
	           json_pack("{s:s, s:o}", "sessionId", caller->session, "text",
	                     json_from_text(text)));
}
