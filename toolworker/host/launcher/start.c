/* toolworker's command line. */
#include <signal.h>

#include "common/log.h"
#include "common/service.h"
#include "common/socket.h"
#include "toolworker/host/launcher/check_jail.h"
#include "toolworker/host/launcher/environment.h"
#include "toolworker/host/launcher/launcher.h"
#include "toolworker/shared/person.h"

struct command_line {
	struct arguments arguments;
	gboolean stdio, check, check_jail;
};

static void command_line_clear(struct command_line *line)
{
	options_clear(&line->arguments.options);
	g_free(line->arguments.workspace);
	g_free(line->arguments.socket);
}

static bool parse(struct command_line *line, int argc, char **argv, bool activated, GError **error)
{
	struct arguments *arguments = &line->arguments;
	const GOptionEntry entries[] = {
		{ "workspace", 0, 0, G_OPTION_ARG_FILENAME, &arguments->workspace,
		  "The folder that tools work in", "DIR" },
		{ "stdio", 0, 0, G_OPTION_ARG_NONE, &line->stdio,
		  "Serve one client on stdin and stdout" },
		{ "eager", 0, 0, G_OPTION_ARG_NONE, &arguments->eager,
		  "With --stdio, build the jail at once, and answer meanwhile" },
		{ "listen", 0, 0, G_OPTION_ARG_FILENAME, &arguments->socket,
		  "Serve clients on this Unix socket", "SOCKET" },
		{ "check", 0, 0, G_OPTION_ARG_NONE, &line->check,
		  "Check the configuration, the policy and the tools, and exit" },
		{ "check-jail", 0, 0, G_OPTION_ARG_NONE, &line->check_jail,
		  "The same, and also build a jail and try the audit log's disk" },
		{ 0 },
	};
	g_autoptr(GOptionContext) context = g_option_context_new("- serve jailed tools over MCP");

	g_option_context_add_main_entries(context, entries, NULL);
	if (!options_parse(&arguments->options, context, &argc, &argv, error))
		return false;
	if (argc > 1)
		return failure(error, "unexpected argument '%s'; see --help", argv[1]);
	if (line->check_jail && !arguments->workspace)
		return failure(error, "--check-jail needs --workspace");
	if (arguments->eager && !(line->stdio && arguments->workspace))
		return failure(error, "--eager needs --stdio and --workspace");
	if ((line->check |= line->check_jail))
		return true;
	if (!arguments->workspace && !line->stdio) /* then it serves only the audit log */
		return failure(error, "--workspace is required; see --help");
	if (line->stdio + (arguments->socket != NULL) + activated != 1)
		return failure(error, "give one of --stdio and --listen, or neither with socket "
		                      "activation; see --help");
	return true;
}

static bool serve(const struct command_line *line, Settings *settings, int listener, GError **error)
{
	const char *socket = line->check ? NULL : line->arguments.socket;

	if (line->check_jail && !check_jail(error))
		return false;
	if (settings->plan && !settings->plan->namespaces && geteuid() == 0 &&
	    settings->plan->owner == 0)
		log_event(
			EVENT_DOUBTFUL_SETTING,
			"with jail.isolation=landlock, tools in root's workspace run as uid 0, without "
			"capabilities");
	if (socket && !socket_listen(socket, &listener, error))
		return false;
	return launcher_run(&line->arguments, settings, listener, error);
}

int toolworker_main(int argc, char **argv, const struct tool *const *tools)
{
	__attribute__((cleanup(command_line_clear))) struct command_line line = {
		.arguments.tools = tools,
	};
	g_autoptr(GError) error = NULL;
	static Settings *settings; /* never freed, since a client may be waiting for us to exit */
	int listener = socket_inherited();

	log_open();
	if (!parse(&line, argc, argv, listener >= 0, &error) ||
	    !(settings = settings_load(&line.arguments, &error)) ||
	    (line.check && !(policy_check_examples(settings->policy, &error) &&
	                     access_check_names(settings->config, &error)))) {
		service_fail(listener, &line.arguments.options, error);
		return EXIT_USAGE;
	}
	if (line.check && !line.check_jail)
		return EXIT_DONE;
	/* Not fatal here, since a directory service may yet come up. */
	if (!line.stdio && !access_check_names(settings->config, &error))
		log_event(EVENT_DOUBTFUL_SETTING, "%s", error->message);
	g_clear_error(&error);
	environment_shed(settings->config->jail.env);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	if (serve(&line, settings, listener, &error))
		return EXIT_DONE;
	service_fail(listener, &line.arguments.options, error);
	return EXIT_FAILED;
}
