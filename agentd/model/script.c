/* Plays replies from a file, one a line, whatever it is asked:
 *
 *   {"text": "Let me look.", "calls": [{"name": "bash", "arguments": {"command": "ls"}}]}
 */
#include "agentd/model/provider.h"
#include "common/text.h"

struct player {
	const json_t *script;
	size_t next;
};

static bool check_line(json_t *line, GError **error)
{
	json_t *calls = NULL, *call;
	json_error_t problem;
	size_t i;

	if (json_unpack_ex(line, &problem, JSON_STRICT, "{s?s, s?o}", "text", &(const char *){ 0 },
	                   "calls", &calls) < 0)
		return failure(error, "%s; a reply has \"text\" and \"calls\"", problem.text);
	if (json_object_get(line, "text") && !json_get_text(line, "text"))
		return failure(error, "\"text\" holds a NUL");
	if (calls && !json_is_array(calls))
		return failure(error, "\"calls\" must be a list");
	json_array_foreach (calls, i, call)
		if (json_unpack_ex(call, &problem, JSON_VALIDATE_ONLY, "{s:s, s?{} !}", "name",
		                   "arguments") < 0)
			return failure(error, "%s; a call has \"name\" and \"arguments\"",
			               problem.text);
	return true;
}

static bool add_line(json_t *script, const char *text, GError **error)
{
	json_error_t problem;
	json_auto_t *line = json_loads(text, JSON_ALLOW_NUL, &problem);

	if (!line)
		return failure(error, "%s; each line is one JSON object", problem.text);
	json_array_append(script, line);
	return check_line(line, error);
}

static bool prepare(Settings *settings, GError **error)
{
	const char *path = settings->config->model.script;
	g_autofree char *text = NULL;

	if (!path)
		return failure(error, "the script provider needs a file in model.script");
	if (!g_file_get_contents(path, &text, NULL, error))
		return failure_within(error, "model.script");

	g_auto(GStrv) lines = g_strsplit(text_skip_bom(text), "\n", -1);

	settings->script = json_array();
	for (size_t i = 0; lines[i]; i++)
		if (!text_is_blank(lines[i]) && !add_line(settings->script, lines[i], error))
			return failure_within(error, "%s:%zu", path, i + 1);
	return true;
}

static void *open_player(const Settings *settings, const struct profile *profile G_GNUC_UNUSED,
                         struct caller *caller G_GNUC_UNUSED, GError **error G_GNUC_UNUSED)
{
	return g_memdup2(&(struct player){ settings->script }, sizeof(struct player));
}

static json_t *list_models(void *state G_GNUC_UNUSED, const char *name G_GNUC_UNUSED,
                           GError **error G_GNUC_UNUSED)
{
	return json_array();
}

static bool play_call(Reply *reply, const json_t *call, GError **error)
{
	json_t *use =
		json_pack("{s:s, s:O}", "type", "tool_use", "name", json_object_get(call, "name"));
	struct draft *draft = reply_begin(reply, use, 0, error);

	if (draft && json_object_get(call, "arguments"))
		json_append(draft->pieces, json_object_get(call, "arguments"));
	reply->stop = STOP_CALLS;
	return draft;
}

static bool ask(void *state, const struct request *request G_GNUC_UNUSED, Reply *reply,
                struct advice *advice G_GNUC_UNUSED, GError **error)
{
	struct player *player = state;
	const json_t *line = json_array_get(player->script, player->next++);
	json_t *call;
	size_t i;

	if (!line)
		return failure(error, "the script has no more replies");
	reply->stop = STOP_DONE;
	if (!reply_begin(reply, block_text(json_get_text(line, "text") ?: ""), 0, error))
		return false;
	json_array_foreach (json_object_get(line, "calls"), i, call)
		if (!play_call(reply, call, error))
			return false;
	return true;
}

const struct provider script_provider = {
	"script", "a scripted model", prepare, open_player, g_free, list_models, ask,
};
