/* /allow and /publish. */
#include "agentctl/chat/chat.h"
#include "agentctl/hosts.h"
#include "agentctl/terminal/screen.h"
#include "common/meta_acp.h"
#include "common/text.h"

bool chat_allow(struct chat *chat, const char *argument, GError **error)
{
	g_auto(GStrv) words = g_regex_split_simple("\\s+", argument, G_REGEX_RAW, 0);
	size_t count = g_strv_length(words);
	bool always = count > 0 && text_equal(words[0], "always");
	bool forgets = count > 0 && text_equal(words[0], "forget");

	if (always || forgets ? count != 2 : count > 1)
		return failure(
			error,
			"write /allow, /allow HOST, /allow always HOST or /allow forget HOST");

	json_auto_t *result = conversation_request(
		chat->conversation, ACP_NETWORK,
		json_pack("{s:o*, s:b}", forgets ? "forget" : "allow",
	                  json_from_text(count ? words[count - 1] : NULL), "always", always),
		error);

	if (result)
		hosts_print(result);
	return result;
}

bool chat_publish(struct chat *chat, const char *argument, GError **error)
{
	json_auto_t *result = conversation_request(
		chat->conversation, ACP_NETWORK,
		json_pack("{s:o*}", "publish", json_from_text(*argument ? argument : NULL)), error);
	json_t *ports = json_object_get(result, "published"), *port;
	size_t i;

	json_array_foreach (ports, i, port)
		screen_say(stdout, "http://localhost:%lld/ leads to the jail's port %lld.",
		           json_get_integer(port, "host"), json_get_integer(port, "jail"));
	if (result && json_array_size(ports) == 0)
		screen_say(stdout, "No port is published.");
	return result;
}
