/* The fetcher: reads a credential's variable or file, or runs its command, when a request needs it.
 * May touch:  all that its user may, since the command must.
 * Distrusts:  the injector, from which it takes one byte: the number of a credential.
 * If subverted, it is its user. No error quotes what it read. */
#include "toolworker/host/injector/fetcher.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "common/files.h"
#include "common/scope.h"
#include "common/text.h"

enum {
	SHORTEST_SECRET = 8,       /* or replies would lose words that only happen to match */
	LONGEST_SECRET = 16 << 10, /* with a longer one, the request gets status 502 */
	COMMAND_SECONDS = 60,      /* for the command that prints a secret */
	/* How long a command's answer is used. It may prompt the user, so a failure lasts too. */
	SUCCESS_SECONDS = 300,
	FAILURE_SECONDS = 5,
};

enum {
	SECRET = 'S',
	PROBLEM = 'P'
};

struct answer {
	char *message; /* one of those letters, and its text */
	int64_t expiry;
};

static int fetcher = -1;
static GMutex fetcher_lock;

static bool read_to_end(int fd, GString *text, GError **error)
{
	int64_t deadline = g_get_monotonic_time() + COMMAND_SECONDS * G_TIME_SPAN_SECOND;
	ssize_t length = 1;

	while (length > 0) {
		int left = MAX(deadline - g_get_monotonic_time(), 0) / G_TIME_SPAN_MILLISECOND;

		if (TEMP_FAILURE_RETRY(poll(&(struct pollfd){ fd, POLLIN }, 1, left)) <= 0)
			return failure(error, "it took over %d seconds", COMMAND_SECONDS);
		length = read_some(fd, text, LONGEST_SECRET);
		if (text->len > LONGEST_SECRET)
			return failure(error, "it gives over %d KiB", LONGEST_SECRET >> 10);
	}
	return length == 0 || failure_errno(error, "cannot read it");
}

static bool read_file(const char *path, GString *text, GError **error)
{
	auto_fd int file = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);

	return file >= 0 ? read_to_end(file, text, error) : failure_errno(error, "cannot open it");
}

static void prepare_command(void *unused G_GNUC_UNUSED)
{
	setpgid(0, 0);
	signal(SIGPIPE, SIG_DFL);
}

/* Its stderr is dropped: it might quote the secret, and ours may be a terminal. */
static bool run_command(const char *command, GString *text, GError **error)
{
	auto_fd int out = -1;
	int status = 0;
	pid_t pid;

	if (!g_spawn_async_with_pipes("/", (char **)WORDS("/bin/sh", "-c", command), NULL,
	                              G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_STDERR_TO_DEV_NULL,
	                              prepare_command, NULL, &pid, NULL, &out, NULL, error))
		return false;

	bool has_ended = read_to_end(out, text, error);

	if (!has_ended)
		kill(-pid, SIGKILL);
	TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
	return has_ended &&
	       (status == 0 ||
	        failure(error, "it ended with status %d; run it outside the jail to see why",
	                WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status)));
}

/* It goes into a header. */
static bool trim_and_check(GString *text, GError **error)
{
	bool is_plain = strlen(text->str) == text->len;
	g_autofree char *trimmed = g_strstrip(g_strdup(text_skip_bom(text->str)));

	g_string_assign(text, trimmed);
	for (const char *c = trimmed; *c; c++)
		is_plain &= g_ascii_isprint(*c);
	if (!is_plain)
		return failure(error, "it must give the secret alone, as one line of ASCII");
	return (text->len >= SHORTEST_SECRET && text->len <= LONGEST_SECRET) ||
	       failure(error, "a secret has %d to %d characters", SHORTEST_SECRET, LONGEST_SECRET);
}

static bool read_source(const struct credential *credential, GString *text, GError **error)
{
	if (credential->command)
		return run_command(credential->command, text, error);
	if (credential->file)
		return read_file(credential->file, text, error);
	g_string_append(text, g_getenv(credential->variable) ?: "");
	return true;
}

static void renew(const struct credential *credential, struct answer *answer)
{
	g_autoptr(GString) text = g_string_new(NULL);
	g_autoptr(GError) error = NULL;

	g_free(answer->message);
	if (read_source(credential, text, &error) && trim_and_check(text, &error))
		answer->message = g_strdup_printf("%c%s", SECRET, text->str);
	else
		answer->message =
			g_strdup_printf("%c[credential %s] %s: %s", PROBLEM, credential->name,
		                        credential->command ? "command"
		                        : credential->file  ? "file"
		                                            : "variable",
		                        error->message);
	if (credential->command)
		answer->expiry = g_get_real_time() + /* which goes on while the machine sleeps */
		                 (error ? FAILURE_SECONDS : SUCCESS_SECONDS) * G_TIME_SPAN_SECOND;
}

G_NORETURN static void serve(const GPtrArray *credentials, int injector)
{
	static struct answer answers[UINT8_MAX + 1];
	uint8_t index;

	close_all_except(&injector, 1);
	prctl(PR_SET_NAME, "agentd-fetcher");
	while (TEMP_FAILURE_RETRY(read(injector, &index, 1)) == 1 && index < credentials->len) {
		struct answer *answer = &answers[index];

		if (g_get_real_time() >= answer->expiry)
			renew(credentials->pdata[index], answer);
		write_all(injector, answer->message, strlen(answer->message));
	}
	_exit(EXIT_DONE);
}

bool fetcher_start(const GPtrArray *credentials, GError **error)
{
	int pair[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
		return failure_errno(error, "cannot make a socket");

	auto_fd int theirs = pair[1];
	pid_t pid = fork();

	if (pid == 0)
		serve(credentials, theirs);
	fetcher = pair[0];
	return pid > 0 || failure_errno(error, "cannot start a process");
}

char *fetch_secret(const struct credential *credential, GError **error)
{
	g_autoptr(GString) message = g_string_new(NULL);

	hold_lock(&fetcher_lock);
	if (!write_all(fetcher, &(uint8_t){ credential->index }, 1) ||
	    read_some(fetcher, message, LONGEST_SECRET + 1) <= 0)
		failure(error, "the process that fetches credentials has ended");
	else if (message->str[0] != SECRET)
		failure(error, "%s", message->str + 1);
	else
		return g_strdup(message->str + 1);
	return NULL;
}
