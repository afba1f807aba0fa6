#include "agentctl/command.h"
#include "agentctl/terminal/screen.h"
#include "agentctl/terminal/table.h"
#include "agentctl/toolbox.h"
#include "common/meta.h"
#include "common/scope.h"
#include "common/text.h"

static json_t *new_check(const char *name, const char *state, const char *detail,
                         const char *remedy)
{
	return json_pack("{s:s, s:s, s:o*, s:s*}", "name", name, "state", state, "detail",
	                 json_from_text(detail), "remedy", remedy);
}

/* Local servers speak OpenAI's protocol, and take no key. */
static bool may_need_no_key(const Config *config)
{
	return text_equal(config->model.provider, "openai") &&
	       (config->model.base_url || !text_is_blank(g_getenv("OPENAI_BASE_URL") ?: ""));
}

/* The tools work without a key, so to have none is not a fault. */
static json_t *check_key(const Config *config)
{
	const char *provider = config->model.provider;
	const char *file = config->model.key_file;
	g_autofree char *upper = g_ascii_strup(provider, -1);
	g_autofree char *variable = g_strconcat(upper, "_API_KEY", NULL);
	const char *token = text_equal(provider, "anthropic") ? "ANTHROPIC_AUTH_TOKEN" : NULL;
	const char *when = may_need_no_key(config) ? "If the server wants one" : "To chat or ask";
	g_autofree char *remedy = g_strdup_printf("%s, set %s or model.key_file.", when, variable);

	if (text_equal(provider, "script"))
		return new_check("API key", "off", "a script needs none", NULL);
	if (file && access(file, R_OK) < 0)
		return new_check("API key", "missing", file, "model.key_file must be readable.");
	if (file)
		return new_check("API key", "on", file, NULL);
	for (const char *const *name = WORDS(variable, token); *name; name++)
		if (!text_is_blank(g_getenv(*name) ?: ""))
			return new_check("API key", "on", *name, NULL);
	return new_check("API key", "off", "none is set", remedy);
}

static void add_own_checks(json_t *checks, const Config *config)
{
	const char *provider = config->model.provider;
	const char *name =
		text_equal(provider, "script") ? config->model.script : config->model.name ?: text_equal(provider, "anthropic") ? DEFAULT_CLAUDE_MODEL : "the server's only model";
	g_autofree char *model = g_strjoin(": ", provider, name, NULL);

	json_array_append_new(checks, new_check("model", "on", model, NULL));
	json_array_append_new(checks, check_key(config));
}

static void add_rows(Table *table, const json_t *check, const char *state)
{
	const char *remedy = json_get_text(check, "remedy");

	table_row(table);
	table_cell(table, "%s", json_get_text(check, "name") ?: "");
	table_cell(table, "%s%s",
	           text_equal(state, "on")    ? GREEN
	           : text_equal(state, "off") ? DIM
	                                      : RED,
	           state);
	table_cell(table, "%s", json_get_text(check, "detail") ?: "");
	if (remedy) {
		table_row(table);
		table_cell(table, "%s", "");
		table_cell(table, "%s", "");
		table_cell(table, YELLOW "%s", remedy);
	}
}

static bool run(struct cli *cli, GError **error)
{
	g_autoptr(Toolbox) toolbox = toolbox_open(cli, error);
	json_auto_t *result = toolbox ? toolbox_request(toolbox, METHOD_DOCTOR, NULL, error) : NULL;
	json_t *checks = json_object_get(result, "checks"), *check;
	g_autoptr(Table) table = table_new();
	bool healthy = true;
	size_t i;

	if (!result)
		return false;
	if (!cli->socket) /* a running agentd has its own model and key */
		add_own_checks(checks, cli->config);
	json_array_foreach (checks, i, check) {
		const char *state = json_get_text(check, "state") ?: "missing";

		add_rows(table, check, state);
		healthy &= !text_equal(state, "missing");
	}
	table_print(table, WRAP_CELLS);
	return healthy;
}

const struct command doctor_command = {
	.name = "doctor",
	.summary = "Say what this machine supports, and how to mend it",
	.run = run,
};
