#include "agentctl/daemons.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <systemd/sd-daemon.h>

#include "agentctl/interrupt.h"
#include "agentctl/remote.h"
#include "common/scope.h"
#include "common/socket.h"
#include "common/text.h"

#define ROOM_FOR_PID "2147483647"

struct daemon {
	const char *name;
	const char *const *withheld; /* from its environment */
	pid_t pid;
	char *address; /* null if it serves one connection, on stdio */
};

static struct daemon agentd = { "agentd" };
static struct daemon toolworker = {
	"toolworker",
	WORDS("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_CUSTOM_HEADERS",
	      "OPENAI_API_KEY", "CREDENTIALS_DIRECTORY"),
};
static GHashTable *more_toolworkers; /* of struct daemon, by workspace */
static bool refused;

/* Never through PATH, which may lead into the workspace. */
static char *find_program(const struct daemon *daemon, const Config *config, GError **error)
{
	if (text_equal(daemon->name, toolworker.name) && config->tools.program)
		return g_strdup(config->tools.program);

	g_autofree char *self = g_file_read_link("/proc/self/exe", error);
	g_autofree char *folder = self ? g_path_get_dirname(self) : NULL;

	return folder ? g_build_filename(folder, daemon->name, NULL) : NULL;
}

static char **command_line(const char *program, const char *const *flags,
                           const struct options *options)
{
	g_autoptr(GStrvBuilder) words = g_strv_builder_new();

	g_strv_builder_add(words, program);
	g_strv_builder_addv(words, (const char **)flags);
	if (options->config_file)
		g_strv_builder_add_many(words, "--config", options->config_file, NULL);
	if (options->state_dir)
		g_strv_builder_add_many(words, "--state-dir", options->state_dir, NULL);
	for (char **override = options->overrides; override && *override; override++)
		g_strv_builder_add_many(words, "-o", *override, NULL);
	return g_strv_builder_end(words);
}

/* The toolworker keeps a credential's variable from its jails. A remote one has no `config`. */
static bool is_credential(const Config *config, const char *variable)
{
	for (size_t i = 0; config && i < config->credential->len; i++)
		if (text_equal(
			    ((struct credential_section *)config->credential->pdata[i])->variable,
			    variable))
			return true;
	return false;
}

static bool place_fd(int fd, int at)
{
	return dup2(fd, at) == at && fcntl(at, F_SETFD, 0) == 0;
}

static char **environment_for(const struct daemon *daemon, const Config *config)
{
	/* That belongs to whatever service runs agentctl. */
	char **environment = g_environ_unsetenv(g_get_environ(), "NOTIFY_SOCKET");

	for (const char *const *name = daemon->withheld; name && *name; name++)
		if (!is_credential(config, *name))
			environment = g_environ_unsetenv(environment, *name);
	return environment;
}

/* As socket activation does, so that the socket takes connections before the daemon is up. */
static bool pass_listener(int listener, char **environment)
{
	int null = open("/dev/null", O_RDWR | O_CLOEXEC);

	snprintf((char *)g_environ_getenv(environment, "LISTEN_PID"), sizeof ROOM_FOR_PID, "%d",
	         getpid());
	return place_fd(null, STDIN_FILENO) && place_fd(null, STDOUT_FILENO) &&
	       place_fd(listener, SD_LISTEN_FDS_START);
}

static void detach(pid_t parent)
{
	/* A session of its own keeps Ctrl-C from it, and it from the terminal. */
	setsid();
	signal(SIGTERM, SIG_DFL);
	signal(SIGPIPE, SIG_DFL);
	/* Until now a SIGTERM was only noted, and its sender would wait for us for ever. */
	if (interrupt_count() > 0 || prctl(PR_SET_PDEATHSIG, SIGTERM) < 0 || getppid() != parent)
		_exit(EXIT_FAILED);
}

static pid_t start_remote(const struct cli *cli, int socket)
{
	pid_t parent = getpid(), child = fork();

	if (child == 0) {
		detach(parent);
		environ = environment_for(&toolworker, NULL);
		remote_main(socket, cli->remote);
	}
	return child;
}

/* The child shares our memory until it runs the program, so it allocates nothing. A Ctrl-C
 * that reaches it there is counted as ours. */
static pid_t spawn(const struct daemon *daemon, const Config *config, char **argv, int socket)
{
	g_auto(GStrv) environment = environment_for(daemon, config);
	volatile int cause = 0;

	if (daemon->address) {
		environment = g_environ_setenv(environment, "LISTEN_FDS", "1", true);
		environment = g_environ_setenv(environment, "LISTEN_PID", ROOM_FOR_PID, true);
	}

	pid_t parent = getpid();
	pid_t child = vfork(); // NOLINT(clang-analyzer-security.insecureAPI.vfork)

	if (child == 0) {
		detach(parent); // NOLINT(clang-analyzer-unix.Vfork)
		if (daemon->address
		            ? pass_listener(socket, environment)
		            : place_fd(socket, STDIN_FILENO) && place_fd(socket, STDOUT_FILENO))
			execve(argv[0], argv, environment);
		cause = errno;
		_exit(EXIT_USAGE);
	}
	if (cause)
		report("cannot run %s: %s", argv[0], g_strerror(cause));
	return child;
}

static bool start(struct daemon *daemon, const struct cli *cli, const char *const *flags,
                  int socket, GError **error)
{
	g_autofree char *program = find_program(daemon, cli->config, error);

	if (!program)
		return false;

	g_auto(GStrv) argv = command_line(program, flags, &cli->options);
	pid_t child = daemon == &toolworker && cli->remote
	                      ? start_remote(cli, socket)
	                      : spawn(daemon, cli->config, argv, socket);

	if (child < 0)
		return failure_errno(error, "cannot start %s", daemon->name);
	daemon->pid = child;
	return true;
}

static bool start_listening(struct daemon *daemon, const struct cli *cli, const char *const *flags,
                            int *first_connection, GError **error)
{
	g_autofree char *random = g_uuid_string_random();
	auto_fd int listener = -1;

	g_assert(!daemon->address && !daemon->pid);
	daemon->address = g_strconcat("@agentd-", random, NULL);
	return socket_listen(daemon->address, &listener, error) &&
	       start(daemon, cli, flags, listener, error) &&
	       (!first_connection || socket_connect(daemon->address, first_connection, error));
}

/* Anyone may take over the abstract address of a daemon that has died. */
static bool reconnect(const struct daemon *daemon, int *fd, GError **error)
{
	struct ucred listener;

	if (!socket_connect(daemon->address, fd, NULL) || !socket_peer(*fd, &listener, NULL) ||
	    listener.pid != getpid())
		return failure(error, "%s is no longer running", daemon->name);
	return true;
}

static bool start_toolworker(const struct cli *cli, GError **error)
{
	return toolworker.address ||
	       start_listening(&toolworker, cli, WORDS("--workspace", cli->workspace), NULL, error);
}

bool daemons_connect_agent(const struct cli *cli, int *fd, GError **error)
{
	if (agentd.pid)
		return reconnect(&agentd, fd, error);
	if (cli->jailless &&
	    !cli->remote) /* agentd wants a toolworker named, even if it will use none */
		return start_listening(&agentd, cli, WORDS("--worker", "/dev/null"), fd, error);
	return start_toolworker(cli, error) &&
	       start_listening(&agentd, cli, WORDS("--worker", toolworker.address), fd, error);
}

bool daemons_connect_tools(const struct cli *cli, int *fd, GError **error)
{
	/* A toolworker of the user's own may have been built before there was such a flag. */
	const char *eager = cli->needs_jail && !cli->config->tools.program ? "--eager" : NULL;
	int pair[2];

	if (toolworker.address || cli->remote)
		return start_toolworker(cli, error) && reconnect(&toolworker, fd, error);
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
		return failure_errno(error, "cannot make a socket");

	auto_fd int theirs = pair[1];

	*fd = pair[0];
	g_assert(!toolworker.pid);
	return start(&toolworker, cli,
	             cli->jailless ? WORDS("--stdio")
	                           : WORDS("--stdio", "--workspace", cli->workspace, eager),
	             theirs, error);
}

/* So that the reason can go to the client, which may never see our stderr. */
static bool check_workspace(const struct cli *cli, const char *workspace, GError **error)
{
	g_autofree char *program = find_program(&toolworker, cli->config, error), *said = NULL;

	if (!program)
		return false;

	g_auto(GStrv) argv =
		command_line(program, WORDS("--check", "--workspace", workspace), &cli->options);
	g_auto(GStrv) environment = environment_for(&toolworker, NULL);
	int status;

	return g_spawn_sync(NULL, argv, environment, G_SPAWN_STDOUT_TO_DEV_NULL, NULL, NULL, NULL,
	                    &said, &status, error) &&
	       (status == 0 || failure(error, "%s", g_strchomp(said)));
}

const char *daemons_serve_workspace(const struct cli *cli, const char *workspace, GError **error)
{
	if (!more_toolworkers)
		more_toolworkers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);

	struct daemon *daemon = g_hash_table_lookup(more_toolworkers, workspace);

	if (daemon && daemon->pid)
		return daemon->address;
	if (!check_workspace(cli, workspace, error))
		return NULL;
	daemon =
		g_memdup2(&(struct daemon){ toolworker.name, toolworker.withheld }, sizeof *daemon);
	g_hash_table_insert(more_toolworkers, g_strdup(workspace), daemon);
	return start_listening(daemon, cli, WORDS("--workspace", workspace), NULL, error)
	               ? daemon->address
	               : NULL;
}

static void stop(struct daemon *daemon)
{
	int status = 0;

	if (daemon->pid) {
		if (daemon->address) /* otherwise the end of its input stops it */
			kill(daemon->pid, SIGTERM);
		TEMP_FAILURE_RETRY(waitpid(daemon->pid, &status, 0));
	}
	refused |= WIFEXITED(status) && WEXITSTATUS(status) == EXIT_USAGE;
	daemon->pid = 0;
	g_clear_pointer(&daemon->address, g_free);
}

static void stop_another(void *workspace G_GNUC_UNUSED, void *daemon, void *context G_GNUC_UNUSED)
{
	stop(daemon);
}

void daemons_stop(void)
{
	stop(&agentd); /* first, or it would see its toolworker die */
	stop(&toolworker);
	if (more_toolworkers)
		g_hash_table_foreach(more_toolworkers, stop_another, NULL);
}

bool daemons_refused_to_start(void)
{
	return refused;
}
