#include "agentctl/audit/filter.h"

#include <stdint.h>
#include <time.h>

#include "agentctl/audit/entries.h"
#include "agentctl/cli.h"
#include "common/text.h"

static const char *const *const outcomes =
	WORDS("ok", "error", "denied", "timeout", "cancelled", "running", "interrupted");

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

bool filter_settle(struct filter *filter, GError **error)
{
	g_autofree char *known = g_strjoinv(", ", (char **)outcomes);

	if (filter->outcome && !g_strv_contains(outcomes, filter->outcome))
		return misuse(error, "'%s' is not one of the outcomes: %s", filter->outcome, known);
	return (!filter->since || parse_time(filter->since, &filter->from, error)) &&
	       (!filter->until || parse_time(filter->until, &filter->to, error));
}

bool filter_is_set(const struct filter *filter)
{
	return filter->since || filter->until || filter->user || filter->tool || filter->outcome ||
	       filter->conversation;
}

/* By the log's own names, which outlast accounts. */
static bool is_by(const json_t *entry, const char *user)
{
	g_autofree char *uid = g_strdup_printf("%lld", json_integer_value(entry_get(entry, "uid")));

	return text_equal(user, uid) || text_equal(user, entry_text(entry, "user"));
}

bool filter_passes(const struct filter *filter, const json_t *entry)
{
	g_autoptr(GDateTime) time =
		g_date_time_new_from_iso8601(entry_text(entry, "time") ?: "", NULL);
	time_t when = time ? g_date_time_to_unix(time) : 0;

	return (!filter->since || when >= filter->from) && (!filter->until || when <= filter->to) &&
	       (!filter->user || is_by(entry, filter->user)) &&
	       (!filter->tool || text_equal(entry_text(entry, "tool"), filter->tool)) &&
	       (!filter->outcome || text_equal(entry_outcome(entry), filter->outcome)) &&
	       (!filter->conversation ||
	        g_str_has_prefix(entry_text(entry, "conversation") ?: "", filter->conversation));
}
