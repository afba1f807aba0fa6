/* https_server CERTIFICATE KEY SCRIPT ADDRESS PORT: PORT may be 0. It prints the one that it has.
 * SCRIPT gets each request's head in $HEAD and its body on stdin, and prints the whole reply, which
 * is sent as it comes. If it fails, the connection is closed. */
#include <arpa/inet.h>
#include <openssl/ssl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include "common/files.h"
#include "common/scope.h"

static bool read_until(SSL *tls, GString *text, const char *end)
{
	char byte;

	g_string_truncate(text, 0);
	while (!g_str_has_suffix(text->str, end) && SSL_read(tls, &byte, 1) == 1)
		g_string_append_c(text, byte);
	return g_str_has_suffix(text->str, end);
}

static bool copy(SSL *tls, int file, size_t left)
{
	char bytes[BUFSIZ];

	for (int length; left > 0; left -= length)
		if ((length = SSL_read(tls, bytes, MIN(left, sizeof bytes))) <= 0 ||
		    !write_all(file, bytes, length))
			return false;
	return true;
}

static bool read_body(SSL *tls, const char *head, int file)
{
	const char *length = strcasestr(head, "\nContent-Length:");
	g_autoptr(GString) line = g_string_new(NULL);

	if (!strcasestr(head, "\nTransfer-Encoding: chunked"))
		return !length || copy(tls, file, strtoul(strchr(length, ':') + 1, NULL, 10));
	for (size_t size = 1; size > 0;)
		if (!read_until(tls, line, "\r\n") ||
		    !copy(tls, file, size = strtoul(line->str, NULL, 16)) ||
		    !read_until(tls, line, "\r\n"))
			return false;
	return true;
}

static bool answer(SSL *tls, const char *script)
{
	g_autoptr(GString) head = g_string_new(NULL);
	auto_fd int body = memfd_create("body", MFD_CLOEXEC);
	char bytes[BUFSIZ];

	if (!read_until(tls, head, "\r\n\r\n") || !read_body(tls, head->str, body))
		return false;
	g_string_replace(head, "\r", "", 0);
	setenv("HEAD", head->str, true);
	lseek(body, 0, SEEK_SET);
	dup2(body, STDIN_FILENO);

	FILE *reply = popen(script, "r");

	for (ssize_t length; (length = read(fileno(reply), bytes, sizeof bytes)) > 0;)
		if (SSL_write(tls, bytes, length) <= 0)
			break;
	return pclose(reply) == 0;
}

int main(int argc, char **argv)
{
	SSL_CTX *context = SSL_CTX_new(TLS_server_method());
	struct sockaddr_in at = { AF_INET, htons(argc == 6 ? atoi(argv[5]) : 0) };
	int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);

	if (argc != 6 || !inet_aton(argv[4], &at.sin_addr) ||
	    !SSL_CTX_use_certificate_chain_file(context, argv[1]) ||
	    !SSL_CTX_use_PrivateKey_file(context, argv[2], SSL_FILETYPE_PEM) ||
	    setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){ true }, sizeof(int)) < 0 ||
	    bind(listener, (struct sockaddr *)&at, sizeof at) < 0 ||
	    listen(listener, SOMAXCONN) < 0 ||
	    getsockname(listener, (struct sockaddr *)&at, &(socklen_t){ sizeof at }) < 0)
		return EXIT_FAILED;
	dprintf(STDOUT_FILENO, "%d\n", ntohs(at.sin_port));
	signal(SIGCHLD, SIG_IGN);
	for (;;) {
		auto_fd int client = accept4(listener, NULL, NULL, SOCK_CLOEXEC);

		if (client < 0 || fork() != 0)
			continue;

		SSL *tls = SSL_new(context);

		prctl(PR_SET_PDEATHSIG, SIGKILL);
		signal(SIGCHLD, SIG_DFL);
		if (SSL_set_fd(tls, client) && SSL_accept(tls) == 1)
			while (answer(tls, argv[3]))
				continue;
		SSL_shutdown(tls);
		_exit(EXIT_DONE);
	}
}
