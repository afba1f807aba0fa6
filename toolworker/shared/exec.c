#include "toolworker/shared/exec.h"

#include "common/text.h"

#define WORD_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_"

enum {
	LONGEST_COMMAND = 4 << 20
};

const struct tool exec_tool = {
	.name = "exec",
	.kind = "execute",
	.runs = RUNS_COMMANDS,
	.shell_argument = "command",
};

const char *const unattended_variables[] = {
	"TERM=dumb",
	"NO_COLOR=1",
	"PAGER=cat",
	"GIT_PAGER=cat",
	"EDITOR=true",
	"GIT_EDITOR=true",
	"GIT_SEQUENCE_EDITOR=true",
	"GIT_TERMINAL_PROMPT=0",
	"DEBIAN_FRONTEND=noninteractive",
	"PYTHONUNBUFFERED=1",
	NULL,
};

static bool is_made_of(const char *text, const char *characters)
{
	return *text && !text[strspn(text, characters)];
}

static void append_quoted(GString *command, const char *word)
{
	/* In the first place, a word with = would be read as an assignment. */
	if (is_made_of(word, WORD_CHARACTERS "-+./:,@%=") && (command->len || !strchr(word, '='))) {
		g_string_append(command, word);
	} else if (g_utf8_validate(word, -1, NULL)) {
		g_autofree char *quoted = g_shell_quote(word);

		g_string_append(command, quoted);
	} else {
		g_autofree char *escaped = g_strescape(word, NULL);
		g_autoptr(GString) quoted = g_string_new(escaped);

		g_string_replace(quoted, "'", "\\'", 0);
		g_string_append_printf(command, "$'%s'", quoted->str);
	}
}

static bool append_words(GString *command, json_t *argv, GError **error)
{
	json_t *each;
	size_t i;

	json_array_foreach (argv, i, each) {
		g_autofree char *word = exec_word_bytes(each);

		if (!word)
			return failure(error, "argv[%zu] must be a string without NUL, or {base64}",
			               i);
		g_string_append(command, i ? " " : "");
		append_quoted(command, word);
	}
	if (command->len > LONGEST_COMMAND)
		return failure(error, "the command is over %d MiB", LONGEST_COMMAND >> 20);
	return command->len > 0 || failure(error, "argv must be a list that names a program");
}

static bool check_environment(json_t *environment, GError **error)
{
	const char *name;
	json_t *value;

	if (environment && !json_is_object(environment))
		return failure(error, "environment must be an object");
	json_object_foreach (environment, name, value)
		if (!is_made_of(name, WORD_CHARACTERS) || !json_as_text(value))
			return failure(error, "environment: %.100s must be a name with a string",
			               name);
	return true;
}

static bool check_streams(json_t *streams, bool has_terminal, GError **error)
{
	for (int i = 0; i < STREAMS; i++) {
		const char *kind = json_as_text(json_array_get(streams, i));

		if (!text_equal(kind, STREAM_PIPE) &&
		    !(has_terminal && text_equal(kind, STREAM_TERMINAL)) &&
		    !(i == STREAMS - 1 && text_equal(kind, STREAM_STDOUT)))
			return failure(error, "streams[%d] cannot be %.100s", i,
			               kind ?: "left out");
	}
	return true;
}

json_t *exec_arguments(json_t *request, GError **error)
{
	json_t *argv = NULL, *streams = NULL, *environment = NULL;
	g_autoptr(GString) command = g_string_new(NULL);
	const char *cwd = NULL;
	int terminal = false, mask = 022;
	json_error_t problem;

	if (json_unpack_ex(request, &problem, 0, "{s:o, s:o, s?o, s?s, s?b, s?i}", "argv", &argv,
	                   "streams", &streams, "environment", &environment, "cwd", &cwd,
	                   "terminal", &terminal, "umask", &mask) < 0)
		failure(error, "%s", problem.text);
	else if (append_words(command, argv, error) && check_environment(environment, error) &&
	         check_streams(streams, terminal, error))
		return json_pack("{s:s, s:s*, s:O*, s:O, s:O, s:b, s:i}", "command", command->str,
		                 "cwd", cwd, "environment", environment, "argv", argv, "streams",
		                 streams, "terminal", terminal, "umask", mask & 0777);
	return NULL;
}

json_t *exec_shown_arguments(json_t *arguments)
{
	json_t *shown = json_object();

	for (const char *const *name = WORDS("command", "cwd", "environment"); *name; name++)
		json_object_set(shown, *name, json_object_get(arguments, *name));
	return shown;
}

json_t *exec_status(const json_t *result)
{
	const json_t *usage = json_object_get(result, "usage");

	for (const char *const *kind = WORDS("exit_status", "signal", "errno"); *kind; kind++)
		if (json_is_integer(json_object_get(usage, *kind)))
			return json_pack("{s:O}", *kind, json_object_get(usage, *kind));
	return NULL;
}

struct ruling exec_judge_tool(const Policy *policy)
{
	struct ruling own = policy_judge_tool(policy, exec_tool.name),
		      shells = policy_judge_tool(policy, "bash");

	return shells.verdict > own.verdict ? shells : own;
}
