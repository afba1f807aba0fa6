#include "agentctl/audit/filter.h"

#include <pwd.h>
#include <stdint.h>
#include <time.h>

#include "agentctl/audit/entries.h"
#include "agentctl/invocation.h"
#include "common/text.h"

static const char *const *const outcomes =
	WORDS("ok", "error", "denied", "timeout", "cancelled", "interrupted");

static const struct {
	const char *unit;
	time_t seconds;
} units[] = { { "s", 1 }, { "m", 60 }, { "h", 60 * 60 }, { "d", 24 * 60 * 60 } };

static bool parse_age(const char *text, time_t *when)
{
	char *unit;
	uint64_t count = g_ascii_strtoull(text, &unit, 10);

	for (size_t i = 0; i < G_N_ELEMENTS(units); i++)
		if (unit > text && count <= UINT32_MAX && text_equal(unit, units[i].unit)) {
			*when = time(NULL) - (time_t)count * units[i].seconds;
			return true;
		}
	return false;
}

/* What a format leaves out is today, at midnight. */
static bool parse_local(const char *text, time_t *when)
{
	for (const char *const *form = WORDS("%F %T", "%F %R", "%F", "%T", "%R", "today"); *form;
	     form++) {
		struct tm parts;

		localtime_r(&(time_t){ time(NULL) }, &parts);
		parts.tm_hour = parts.tm_min = parts.tm_sec = 0;
		parts.tm_isdst = -1;
		if (text_equal(strptime(text, *form, &parts), "")) {
			*when = mktime(&parts);
			return true;
		}
	}
	return false;
}

static bool parse_time(const char *text, time_t *when, GError **error)
{
	g_autoptr(GDateTime) zoned = g_date_time_new_from_iso8601(text, NULL);

	if (zoned)
		*when = g_date_time_to_unix(zoned);
	return zoned || parse_age(text, when) || parse_local(text, when) ||
	       misuse(error, "'%s' is not a time like 2h, today, 14:30 or '2025-03-01 14:30'",
	              text);
}

static bool parse_user(const char *text, uid_t *uid, GError **error)
{
	const struct passwd *user = getpwnam(text);
	uint64_t number = 0;

	if (!user && !g_ascii_string_to_unsigned(text, 10, 0, UINT32_MAX, &number, NULL))
		return misuse(error, "there is no user '%s'", text);
	*uid = user ? user->pw_uid : number;
	return true;
}

bool filter_settle(struct filter *filter, GError **error)
{
	g_autofree char *known = g_strjoinv(", ", (char **)outcomes);

	if (filter->outcome && !g_strv_contains(outcomes, filter->outcome))
		return misuse(error, "'%s' is not one of the outcomes: %s", filter->outcome, known);
	return (!filter->since || parse_time(filter->since, &filter->from, error)) &&
	       (!filter->until || parse_time(filter->until, &filter->to, error)) &&
	       (!filter->user || parse_user(filter->user, &filter->uid, error));
}

bool filter_is_set(const struct filter *filter)
{
	return filter->since || filter->until || filter->user || filter->tool || filter->outcome ||
	       filter->conversation;
}

bool filter_passes(const struct filter *filter, const json_t *entry)
{
	const json_t *first = json_array_get(entry, 0);
	g_autoptr(GDateTime) time =
		g_date_time_new_from_iso8601(entry_text(entry, "time") ?: "", NULL);
	time_t when = time ? g_date_time_to_unix(time) : 0;

	return (!filter->since || when >= filter->from) && (!filter->until || when <= filter->to) &&
	       (!filter->user || json_get_integer(first, "uid") == filter->uid) &&
	       (!filter->tool || text_equal(entry_text(entry, "tool"), filter->tool)) &&
	       (!filter->outcome || text_equal(entry_outcome(entry), filter->outcome)) &&
	       (!filter->conversation ||
	        g_str_has_prefix(entry_text(entry, "conversation") ?: "", filter->conversation));
}
