#include "agentd/model/model.h"

#include "agentd/model/provider.h"

enum {
	FIRST_DELAY_MS = 500,
	DOUBLINGS = 4,
	LONGEST_WAIT_MS = 10 * 60 * 1000, /* past this, a person should decide */
};

struct Model {
	const Settings *settings;
	struct caller *caller;
	void *state;
};

Model *model_new(const Settings *settings, struct caller *caller, GError **error)
{
	Model model = { settings, caller, settings->provider->open(settings, caller, error) };

	return model.state ? g_memdup2(&model, sizeof model) : NULL;
}

void model_free(Model *model)
{
	model->settings->provider->close(model->state);
	g_free(model);
}

/* Varied, so that conversations that failed together do not return together. */
static int64_t backoff_ms(int64_t failures)
{
	return (FIRST_DELAY_MS << MIN(failures, DOUBLINGS)) * g_random_double_range(0.75, 1);
}

static bool wait_to_retry(Model *model, const GError *why, int64_t failures, int64_t delay_ms)
{
	int64_t retries = model->settings->config->model.retries;

	if (!g_error_matches(why, MODEL_ERROR, MODEL_TRANSIENT) || failures >= retries ||
	    delay_ms > LONGEST_WAIT_MS || model->caller->halt)
		return false;
	caller_notice(model->caller, "Trying again in %.1f s (%" PRId64 " of %" PRId64 "): %s",
	              (double)delay_ms / 1000, failures + 1, retries, why->message);
	return caller_sleep(model->caller, delay_ms);
}

Reply *model_ask(Model *model, const struct request *request, GError **error)
{
	for (int64_t failures = 0;; failures++) {
		g_autoptr(Reply) reply = reply_new(request->quiet ? NULL : model->caller);
		g_autoptr(GError) why = NULL;
		int64_t delay_ms = backoff_ms(failures);

		if (model->settings->provider->ask(model->state, request, reply, &delay_ms, &why)) {
			reply_finish(reply);
			return g_steal_pointer(&reply);
		}
		if (!wait_to_retry(model, why, failures, delay_ms)) {
			g_propagate_error(error, g_steal_pointer(&why));
			return NULL;
		}
	}
}
