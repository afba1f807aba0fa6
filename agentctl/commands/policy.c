#include "agentctl/command.h"
#include "agentctl/terminal/screen.h"
#include "agentctl/toolbox.h"
#include "common/meta.h"
#include "common/text.h"

static bool run(struct cli *cli, GError **error)
{
	char **words = cli->operands;

	if (g_strv_length(words) != 2 || !text_equal(words[0], "check"))
		return misuse(error, "write: agentctl policy check 'COMMAND', with the quotes");

	g_autoptr(Toolbox) toolbox = toolbox_open(cli, error);

	if (!toolbox)
		return false;

	json_auto_t *result =
		toolbox_request(toolbox, METHOD_POLICY_CHECK,
	                        json_pack("{s:o}", "command", json_from_text(words[1])), error);
	const char *verdict = json_get_text(result, "verdict") ?: "unknown";
	const char *rule = json_get_text(result, "rule");
	bool allowed = text_equal(verdict, "allow");

	if (!result)
		return false;
	screen_say(stdout, "%s%s" PLAIN "%s%s",
	           allowed                      ? GREEN
	           : text_equal(verdict, "ask") ? YELLOW
	                                        : RED,
	           verdict, rule ? " " : "", rule ?: "");
	for (const char *const *key = WORDS("reason", "detail"); *key; key++)
		screen_say(stdout, "%s", json_get_text(result, *key) ?: "");
	return allowed;
}

const struct command policy_command = {
	.name = "policy",
	.operands = "check COMMAND",
	.summary = "Say what the policy makes of a command; runs nothing",
	.run = run,
};
