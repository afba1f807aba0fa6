/* agentd: holds conversations. It takes prompts from clients, asks the model, and has a toolworker
 * run the model's calls.
 * May touch:  the API key, the network, its own store, and the toolworkers' sockets.
 * Distrusts:  clients, the model, and all that tools return.
 * If subverted, it can leak the key and the conversations, and call tools in its users' names. It
 * cannot open a workspace file or run a program, and its calls are still jailed and audited. */
#include <curl/curl.h>
#include <sys/stat.h>

#include "agentd/confinement.h"
#include "agentd/server/server.h"
#include "common/files.h"
#include "common/log.h"
#include "common/service.h"
#include "common/socket.h"

struct arguments {
	struct options options;
	char *address;
	char **workers;
	gboolean check;
};

static void clear_arguments(struct arguments *arguments)
{
	options_clear(&arguments->options);
	g_free(arguments->address);
	g_strfreev(arguments->workers);
}

static bool parse(struct arguments *arguments, int argc, char **argv, GError **error)
{
	g_autoptr(GOptionContext) context = g_option_context_new(NULL);
	const GOptionEntry entries[] = {
		{ "listen", 0, 0, G_OPTION_ARG_FILENAME, &arguments->address,
		  "Serve ACP on this socket, unless socket-activated", "SOCKET" },
		{ "worker", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &arguments->workers,
		  "Use the toolworker at this socket, or all in this folder; may be repeated",
		  "SOCKET" },
		{ "check", 0, 0, G_OPTION_ARG_NONE, &arguments->check,
		  "Check the configuration and exit" },
		{ 0 },
	};

	g_option_context_set_summary(context, "Holds conversations between clients and a model, "
	                                      "whose tools a toolworker runs.");
	g_option_context_add_main_entries(context, entries, NULL);
	return options_parse(&arguments->options, context, &argc, &argv, error) &&
	       (argc == 1 || failure(error, "unexpected argument %s; see --help", argv[1]));
}

static bool serve(Server *server, const char *address, int inherited, GError **error)
{
	g_autofree char *folder =
		g_build_filename(server->settings->config->state_dir, "conversations", NULL);
	auto_fd int listener = inherited < 0 ? -1 : dup(inherited);

	server_hold_signals();
	raise_file_limit();
	umask(0077);
	if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK)
		return failure(error, "cannot set up libcurl");
	if (!make_private_folder(folder, error) ||
	    (listener < 0 && !socket_listen(address, &listener, error)) ||
	    !confine_agentd(server->settings, server->options, folder, error))
		return false;

	g_autoptr(Store) store = server->store = store_open(folder, error);

	return store && server_run(server, listener, error);
}

static enum exit_status run(const struct arguments *arguments, Server *server, int inherited,
                            GError **error)
{
	server->settings = settings_load(server->options, server->workers, error);
	if (!server->settings)
		return EXIT_USAGE;
	if (arguments->check) {
		if (server->settings->key_problem)
			log_event(EVENT_DOUBTFUL_SETTING, "warning: %s",
			          server->settings->key_problem);
		return EXIT_DONE;
	}
	if (inherited >= 0 && !server->settings->config->agent.shared)
		log_set_private();
	if (inherited < 0 && !arguments->address)
		failure(error, "--listen SOCKET is needed; see --help");
	else if (!*server->settings->workers)
		failure(error, "--worker SOCKET or agent.workers is needed; see --help");
	else
		return serve(server, arguments->address, inherited, error) ? EXIT_DONE
		                                                           : EXIT_FAILED;
	return EXIT_USAGE;
}

int main(int argc, char **argv)
{
	__attribute__((cleanup(clear_arguments))) struct arguments arguments = { 0 };
	g_autoptr(GError) error = NULL;
	enum exit_status status = EXIT_USAGE;
	/* Open to the end: a client that saw it close could stop us before we have a status. */
	int inherited = socket_inherited();

	log_open();
	if (parse(&arguments, argc, argv, &error)) {
		Server server = { &arguments.options, arguments.workers };

		status = run(&arguments, &server, inherited, &error);
		g_clear_pointer(&server.settings, settings_unref);
	}
	if (error)
		service_fail(inherited, &arguments.options, error);
	return status;
}
