/* agentctl: the client. Talks ACP to agentd and MCP to a toolworker, and starts them if need be.
 * May touch:  whatever its user may.
 * Distrusts:  all text from a model, a file or a command. It reaches the terminal only through
 *             terminal/screen.c, which spells out control characters. */
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "agentctl/command.h"
#include "agentctl/daemons.h"
#include "agentctl/interrupt.h"
#include "agentctl/terminal/screen.h"
#include "common/text.h"

static const struct command *const commands[] = {
	&chat_command,   &ask_command,   &sessions_command, &demo_command,       &exec_command,
	&shell_command,  &tools_command, &call_command,     &changes_command,    &diff_command,
	&undo_command,   &redo_command,  &audit_command,    &policy_command,     &hosts_command,
	&status_command, &stop_command,  &doctor_command,   &reset_home_command, &acp_command,
	&mcp_command,
};

/* The first word that is neither a flag nor a flag's value; null if there is none. */
static char *first_word(int argc, char **argv)
{
	auto_cli struct cli ignored = { 0 };
	g_autoptr(GOptionContext) context = g_option_context_new(NULL);
	g_autofree char **words = g_memdup2(argv, (argc + 1) * sizeof *argv);

	g_option_context_set_help_enabled(context, false);
	g_option_context_set_ignore_unknown_options(context, true);
	g_option_context_set_strict_posix(context, true);
	cli_offer_resuming(&ignored, context);
	if (cli_parse(&ignored, context, &argc, &words, NULL))
		for (int i = 1; i < argc; i++)
			if (words[i][0] != '-')
				return words[i];
	return NULL;
}

static const struct command *find_command(const char *name, GError **error)
{
	const char *names[G_N_ELEMENTS(commands) + 1] = { 0 };

	for (size_t i = 0; i < G_N_ELEMENTS(commands); i++) {
		if (text_equal(commands[i]->name, name))
			return commands[i];
		names[i] = commands[i]->name;
	}
	if (strchr(name, ' '))
		failure(error, "unknown command '%s'; to send it to the agent, put `ask` first",
		        name);
	else
		failure(error,
		        "unknown command '%s'; the nearest is '%s', and --help lists them all",
		        name, text_nearest(name, names));
	return NULL;
}

static char *synopsis(const struct command *command)
{
	return g_strjoin(" ", command->name, command->operands, NULL);
}

static char *overview(void)
{
	GString *text = g_string_new("An LLM agent whose tools run in a jail.\n\nCommands:");

	for (size_t i = 0; i < G_N_ELEMENTS(commands); i++) {
		g_autofree char *usage = synopsis(commands[i]);

		g_string_append_printf(text, "\n  %-26s %s", usage, commands[i]->summary);
	}
	return g_string_free(text, false);
}

static void remove_word(int *argc, char **argv, const char *word)
{
	int kept = 0;

	for (int i = 0; i <= *argc; i++)
		if (argv[i] != word)
			argv[kept++] = argv[i];
	*argc = kept - 1;
}

static const struct command *parse(struct cli *cli, int argc, char **argv, GError **error)
{
	const char *name = first_word(argc, argv);
	const struct command *command = name ? find_command(name, error) : &chat_command;

	if (!command)
		return NULL;

	g_autofree char *usage = name ? synopsis(command) : g_strdup("[COMMAND]");
	g_autofree char *summary = name ? g_strdup(command->summary) : overview();
	g_autoptr(GOptionContext) context = g_option_context_new(usage);

	g_option_context_set_summary(context, summary);
	if (command->flags)
		g_option_context_add_main_entries(context, command->flags, NULL);
	if (command->resumes)
		cli_offer_resuming(cli, context);
	if (command->takes_program) {
		g_option_context_set_strict_posix(context, true);
		remove_word(&argc, argv, name);
	}
	if (!cli_parse(cli, context, &argc, &argv, error))
		return NULL;

	/* GLib leaves "--" in place when a word after it looks like a flag. */
	g_autoptr(GStrvBuilder) operands = g_strv_builder_new();
	bool separated = false;

	for (int i = 1; i < argc; i++)
		if (!separated && text_equal(argv[i], "--") && (i == 1 || !command->takes_program))
			separated = true;
		else if (argv[i] != name)
			g_strv_builder_add(operands, argv[i]);
	cli->jailless = command->jailless;
	cli->needs_jail = command == &exec_command || command == &shell_command;
	cli->operands = g_strv_builder_end(operands);
	if (*cli->operands && !command->operands) {
		failure(error, "%s does not take '%s'", command->name, *cli->operands);
		return NULL;
	}
	return cli_settle(cli, error) ? command : NULL;
}

/* Dies of the same signal, if it was one, since a shell treats that differently from an exit. */
static int end_as(const GError *error)
{
	int status = error->code;
	g_auto(GStrv) lines = g_strsplit(error->message, "\n", -1);

	for (char **line = lines; *line; line++)
		if (line == lines)
			report("%s", *line);
		else if (**line)
			screen_print(stderr, "%s\n", *line);
	if (WIFEXITED(status))
		return WEXITSTATUS(status);
	setrlimit(RLIMIT_CORE, &(struct rlimit){ 0 });
	signal(WTERMSIG(status), SIG_DFL);
	raise(WTERMSIG(status));
	return 128 + WTERMSIG(status);
}

int main(int argc, char **argv)
{
	auto_cli struct cli cli = { 0 };
	g_autoptr(GError) error = NULL;
	const struct command *command = parse(&cli, argc, argv, &error);

	if (!command) {
		report("%s", error->message);
		return EXIT_USAGE;
	}
	interrupt_catch();

	bool done = command->run(&cli, &error);

	daemons_stop();
	interrupt_pass_on();
	if (interrupt_count() > 0)
		return EXIT_INTERRUPTED;
	/* The daemon has said what is wrong, and our own error is only its echo. */
	if (daemons_refused_to_start())
		return EXIT_USAGE;
	if (error && error->domain == ENDED_AS)
		return end_as(error);
	if (done && screen_all_written(&error))
		return EXIT_DONE;
	if (error)
		report("%s", error->message);
	return error && error->domain == MISUSE ? EXIT_USAGE : EXIT_FAILED;
}
