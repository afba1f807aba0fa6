/* The injector: ends TLS for the hosts of each [credential], and puts the secret in the place of
 * the placeholder. A program of its own, so that the toolworker links no TLS.
 * May touch:  the connections that the proxy hands it. It can open no file and no socket.
 * Distrusts:  the jail, the hosts, and the proxy: it verifies each host's certificate itself.
 * If subverted, it can give the secrets to the jail, or use them unrecorded on those hosts. */
#include <signal.h>
#include <sys/prctl.h>

#include "common/files.h"
#include "common/scope.h"
#include "common/socket.h"
#include "common/text.h"
#include "policy/kernel/confine.h"
#include "toolworker/host/injector/certificate.h"
#include "toolworker/host/injector/fetcher.h"
#include "toolworker/host/injector/origin.h"
#include "toolworker/host/injector/server.h"

/* The launcher's other children share the file's offset. */
static json_t *read_settings(GError **error)
{
	g_autoptr(GMappedFile) file = g_mapped_file_new_from_fd(STDIN_FILENO, false, NULL);
	json_t *settings = file ? json_loadb(g_mapped_file_get_contents(file),
	                                     g_mapped_file_get_length(file), 0, NULL)
	                        : NULL;

	if (!settings)
		failure(error, "this program is for the toolworker to start");
	return settings;
}

/* The key goes back into the settings, which the launcher keeps and never reads. */
static bool certify(json_t *settings, GError **error)
{
	json_auto_t *made = certificates_make(json_object_get(settings, "hosts"), error);

	return made &&
	       ((json_object_update(settings, made) == 0 && lseek(STDIN_FILENO, 0, SEEK_SET) == 0 &&
	         json_write_line(STDIN_FILENO, json_incref(settings)) &&
	         fputs(json_get_text(made, "ca"), stdout) >= 0) ||
	        failure_errno(error, "cannot store the certificate"));
}

/* The user's other secrets are the fetcher's business. */
static void wipe_environment(void)
{
	for (char **entry = environ; *entry; entry++)
		explicit_bzero(*entry, strlen(*entry));
	clearenv();
}

/* Returns only if it cannot start. The proxy's socket is stdout. */
static bool serve(json_t *settings, GError **error)
{
	g_autoptr(GPtrArray) credentials =
		credentials_from_json(json_object_get(settings, "credentials"));
	int proxy = dup(STDOUT_FILENO), line;
	char tag;

	dup2(STDERR_FILENO, STDOUT_FILENO);
	if (!fetcher_start(credentials, error) ||
	    !origins_trust(json_get_text(settings, "bundle"), error))
		return false;
	wipe_environment();
	raise_file_limit();
	if (!confine(&(struct confinement){ .syscalls = SYSCALLS_BASE }, error) ||
	    !server_start(credentials, json_get_text(settings, "certificate"),
	                  json_get_text(settings, "key"), error))
		return false;
	while (socket_receive_fd(proxy, &tag, &line))
		if (line >= 0)
			server_take(line);
	_exit(EXIT_DONE);
}

int main(int argc, char **argv)
{
	g_autoptr(GError) error = NULL;
	json_auto_t *settings = read_settings(&error);
	bool certifies = argc == 2 && text_equal(argv[1], "--certify");

	prctl(PR_SET_DUMPABLE, 0);
	signal(SIGPIPE, SIG_IGN);
	if (settings && (certifies ? certify : serve)(settings, &error))
		return EXIT_DONE;
	report("%s", error->message);
	return EXIT_FAILED;
}
