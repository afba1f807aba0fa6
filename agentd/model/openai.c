/* The provider for OpenAI, and for the servers that imitate one of its two APIs. */
#include "agentd/model/api.h"
#include "common/text.h"

static const struct maker maker = {
	.domain = "api.openai.com",
	.base_url = "https://api.openai.com/v1/",
	.url_variable = "OPENAI_BASE_URL",
	.key_variables = WORDS("OPENAI_API_KEY"),
	.key_optional = true,
};

/* OpenAI's newer models take tools only through Responses, which many other servers lack. */
static bool prepare(Settings *settings, GError **error)
{
	const char *api = settings->config->openai.api;

	if (!endpoint_find_url(settings, &maker, error))
		return false;

	bool responses = text_equal(api, "auto") ? endpoint_is_at(settings, maker.domain)
	                                         : text_equal(api, "responses");

	return api_prepare(settings, &maker, responses ? &responses_dialect : &chat_dialect, error);
}

const struct provider openai_provider = { "openai", NULL, prepare, API_OPERATIONS };
