#include "common/error.h"

#include <errno.h>
#include <stdio.h>
#include <systemd/sd-daemon.h>

#include "common/log.h"
#include "common/text.h"

void set_failure(GError **error, int code, const char *format, ...)
{
	g_autofree char *message = FORMAT_ARGUMENTS(format);

	g_set_error_literal(error, FAILURE, code, message);
}

void set_failure_errno(GError **error, const char *format, ...)
{
	int code = errno;
	g_autofree char *message = FORMAT_ARGUMENTS(format);

	g_set_error(error, FAILURE, code, "%s: %s", message, strerrordesc_np(code));
}

void prefix_failure(GError **error, const char *format, ...)
{
	g_autofree char *message = FORMAT_ARGUMENTS(format);

	g_prefix_error(error, "%s: ", message);
}

void report(const char *format, ...)
{
	g_autofree char *message = FORMAT_ARGUMENTS(format);
	g_autofree char *line = text_printable(message);

	fprintf(stderr, "%s%s: %s\n", stderr_is_journal() ? SD_ERR : "",
	        program_invocation_short_name, line);
}
