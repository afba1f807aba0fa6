/* Running a user's script, with its arguments as JSON on stdin and as ARG_ variables. */
#include <unistd.h>

#include "common/json.h"
#include "common/text.h"
#include "toolworker/jailed/worker/command.h"
#include "toolworker/jailed/worker/worker.h"
#include "toolworker/jailed/worker/workspace.h"

enum {
	LONGEST_VARIABLE = 100 << 10 /* the kernel refuses 128 KiB */
};

static char **environment_with(const struct call *call)
{
	char **environment = g_strdupv(call->extras->jail->environment);
	const char *key;
	json_t *value;

	json_object_foreach (call->arguments, key, value) {
		g_autofree char *upper = g_ascii_strup(key, -1),
				*name = g_strconcat("ARG_", upper, NULL);
		g_autoptr(GString) text = g_string_new(json_as_text(value));

		if (!json_as_text(value))
			json_append(text, value);
		g_strcanon(name, G_CSET_A_2_Z G_CSET_DIGITS, '_');
		if (text->len <= LONGEST_VARIABLE)
			environment = g_environ_setenv(environment, name, text->str, true);
	}
	return environment;
}

bool script_run(struct call *call, const void *args G_GNUC_UNUSED, GError **error)
{
	const char *path = call->extras->tool->data;
	g_auto(GStrv) environment = environment_with(call);
	g_autoptr(GString) input = g_string_new(NULL);

	json_append(input, call->arguments);
	g_string_append_c(input, '\n');
	return command_run(call,
	                   &(struct launch){ WORDS(path), environment, call->workspace->path,
	                                     input->str, STDIN_FILENO },
	                   call->extras->timeout, error);
}
