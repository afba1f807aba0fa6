/* The policy checker: says what the policy would make of a command, for `agentctl policy check`.
 * May touch:  nothing but its socket to one monitor.
 * Distrusts:  the command, which it parses.
 * If subverted, it can give a wrong answer. No call depends on one. */
#include "toolworker/host/policy_checker/policy_checker.h"

#include "common/meta.h"
#include "toolworker/shared/responder.h"

static void on_check(void *owner, json_t *id, json_t *params)
{
	const struct responder *checker = owner;
	const Policy *policy = checker->settings->policy;
	const Plan *plan = checker->settings->plan;
	const char *command = json_get_text(params, "command");
	g_auto(GStrv) environment =
		g_environ_setenv(g_strdupv(plan->environment), "TMPDIR", plan->tmp, false);

	if (!command)
		return rpc_refuse(checker->monitor, id, RPC_INVALID_PARAMS,
		                  "command must be a string without NUL");

	auto_ruling struct ruling ruling =
		policy_judge(policy, "bash", command,
	                     &(struct place){ plan->workspace, plan->workspace, plan->home,
	                                      .environment = environment });

	rpc_reply(checker->monitor, id,
	          json_pack("{s:s, s:s*, s:s*, s:o*}", "verdict", verdict_name(ruling.verdict),
	                    "rule", ruling.rule, "reason",
	                    ruling.rule ? policy_reason(policy, ruling.rule) : NULL, "detail",
	                    json_from_text(ruling.detail)));
}

void policy_checker_main(const Settings *settings, int monitor)
{
	static const struct rpc_method methods[] = { { METHOD_POLICY_CHECK, on_check }, { 0 } };

	responder_main(settings, monitor, &(struct confinement){ 0 }, methods);
}
