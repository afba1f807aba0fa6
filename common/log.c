#include "common/log.h"

#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <syslog.h>

#include "common/error.h"
#include "common/scope.h"
#include "common/text.h"

enum {
	BURST = 10, /* of one event, for one user, in a minute */
	USER_BUCKETS = 64,
};

static const struct {
	const char *id;
	int priority;
	bool client_is_told, unlimited;
} events[] = {
	[EVENT_CANNOT_START] = { "fb6a7ff5b96c4143a18a5ad3186b80e2", LOG_CRIT },
	[EVENT_AUDIT_FAILED] = { "9f0ebc9d6b8342599d1e951c1cec3539", LOG_CRIT },
	[EVENT_RELOAD_FAILED] = { "4bbf468a8df44db0835a368fb3e08309", LOG_ERR },
	[EVENT_PROCESS_KILLED] = { "a75bece2237a4323891a7f9a476267bb", LOG_ERR },
	[EVENT_KEY_REJECTED] = { "92bd2692bcc3432280572b1e68719ca7", LOG_ERR, true },
	[EVENT_USER_REFUSED] = { "5675bc7e5deb4765949a24132d29dba8", LOG_WARNING, true },
	[EVENT_BUDGET_SPENT] = { "fb695720a5b743d4a0cd469f459f810c", LOG_WARNING, true },
	[EVENT_DOUBTFUL_SETTING] = { "0d2c39d853114462a398646f3ea9d582", LOG_WARNING },
	[EVENT_RELOADED] = { "356bb093ece44855919ba1aa9f8a0aaf", LOG_INFO, .unlimited = true },
	[EVENT_RETIRING] = { "79b67a099e764f9d9b666ef41a6a4657", LOG_NOTICE },
	[EVENT_PRUNED] = { "3ad6fc6166844bca8e097d6b768f7d8b", LOG_NOTICE, .unlimited = true },
	[EVENT_TURN] = { "c1d05e7a83b9496fa2e64d0b7f15c8d3", LOG_INFO, true, .unlimited = true },
};

struct rate {
	_Atomic int64_t minute, count;
};

static struct rate (*rates)[USER_BUCKETS]; /* by event; null for no limit */
static const size_t rates_size = G_N_ELEMENTS(events) * sizeof *rates;
static char *journal_stream;
static int journal = -1;
static bool is_private;

void log_open(void)
{
	void *shared =
		mmap(NULL, rates_size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	rates = shared == MAP_FAILED ? NULL : shared;
	journal_stream = g_strdup(g_getenv("JOURNAL_STREAM"));
}

void log_set_private(void)
{
	is_private = true;
}

void log_detach(void)
{
	if (rates)
		munmap(g_steal_pointer(&rates), rates_size);
}

/* The variable is inherited, so it counts only if it names what stderr still is. */
bool stderr_is_journal(void)
{
	struct stat status;

	if (!journal_stream || fstat(STDERR_FILENO, &status) < 0)
		return false;

	g_autofree char *own =
		g_strdup_printf("%ju:%ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);

	return text_equal(own, journal_stream);
}

/* Not sd_journal_send(), which keeps a descriptor that our children close behind its back. */
static int open_journal(void)
{
	static const struct sockaddr_un address = { AF_UNIX, JOURNAL_SOCKET };
	auto_fd int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	return connect(fd, (const struct sockaddr *)&address, sizeof address) < 0 ? -1
	                                                                          : g_steal_fd(&fd);
}

void log_connect(void)
{
	if (stderr_is_journal())
		journal = open_journal();
}

/* A printable value has no line feed, so it cannot begin another field. */
static void add_field(GString *entry, const char *prefix, const char *name, const char *value)
{
	g_autofree char *upper = g_ascii_strup(name, -1), *printable = text_printable(value);

	g_string_append_printf(entry, "%s%s=%s\n", prefix, upper, printable);
}

static bool send_to_journal(enum event event, json_t *fields, const char *message)
{
	auto_fd int fd = journal < 0 ? open_journal() : dup(journal);
	g_autoptr(GString) entry = g_string_new(NULL);
	const char *name;
	json_t *value;

	g_string_printf(entry, "MESSAGE_ID=%s\nPRIORITY=%d\n", events[event].id,
	                events[event].priority);
	add_field(entry, "", "syslog_identifier", program_invocation_short_name);
	add_field(entry, "", "message", message);
	json_object_foreach (fields, name, value) {
		g_autofree char *number =
			g_strdup_printf("%" JSON_INTEGER_FORMAT, json_integer_value(value));

		add_field(entry, "AGENTD_", name, json_as_text(value) ?: number);
	}
	return send(fd, entry->str, entry->len, MSG_NOSIGNAL) >= 0;
}

/* How many there have been in this minute, with this one. */
static int64_t count(enum event event, uid_t uid)
{
	if (!rates || events[event].unlimited)
		return 1;

	struct rate *rate = &rates[event][uid % USER_BUCKETS];
	int64_t minute = g_get_monotonic_time() / G_TIME_SPAN_MINUTE;

	if (atomic_exchange(&rate->minute, minute) != minute)
		rate->count = 0;
	return ++rate->count;
}

static void emit(enum event event, uid_t uid, json_t *fields, const char *text)
{
	int64_t seen = count(event, uid);
	g_autofree char *message = g_strconcat(
		text, seen == BURST ? " (more like this are left out for up to a minute)" : "",
		NULL);

	if (seen > BURST || (stderr_is_journal() && send_to_journal(event, fields, message)))
		return;
	if (!is_private || !events[event].client_is_told)
		report("%s", message);
}

void log_event(enum event event, const char *format, ...)
{
	g_autofree char *text = FORMAT_ARGUMENTS(format);

	emit(event, 0, NULL, text);
}

void log_user_event(enum event event, uid_t uid, json_t *fields, const char *format, ...)
{
	g_autofree char *text = FORMAT_ARGUMENTS(format);
	json_auto_t *all = fields ?: json_object();

	json_object_set_new(all, "uid", json_integer(uid));
	emit(event, uid, all, text);
}
