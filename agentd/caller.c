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

bool caller_wait_unless_halted(void *context, sd_event *loop G_GNUC_UNUSED,
                               json_int_t request G_GNUC_UNUSED)
{
	struct caller *caller = context;

	if (caller->halt)
		return false;
	caller_wait(caller);
	return true;
}

json_t *caller_request(struct caller *caller, const char *method, json_t *params, GError **error)
{
	rpc_set_waiter(caller->rpc, caller_wait_unless_halted, caller);
	return rpc_call(caller->rpc, method, params, error);
}

void caller_settle_steering(struct caller *caller, bool taken)
{
	rpc_reply(caller->rpc, json_object_get(json_array_get(caller->steering, 0), "id"),
	          json_pack("{s:b}", "taken", taken));
	json_array_remove(caller->steering, 0);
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
