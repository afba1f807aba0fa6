#include "agentd/model/events.h"

#include "common/text.h"

struct Events {
	event_handler *handler;
	void *context;
	GString *line, *name, *data;
	bool has_data;
	bool after_return; /* so a line feed next is the same line ending */
};

Events *events_new(event_handler *handler, void *context)
{
	Events *events = g_new(Events, 1);

	*events = (Events){ handler, context, g_string_new(NULL), g_string_new(NULL),
		            g_string_new(NULL) };
	return events;
}

void events_free(Events *events)
{
	g_string_free(events->line, true);
	g_string_free(events->name, true);
	g_string_free(events->data, true);
	g_free(events);
}

static bool dispatch(Events *events, GError **error)
{
	bool handled = !events->has_data ||
	               events->handler(events->context, events->name->str, events->data, error);

	g_string_truncate(events->name, 0);
	g_string_truncate(events->data, 0);
	events->has_data = false;
	return handled;
}

/* If the line begins with `field`, removes that and leaves the value. */
static bool take_field(GString *line, const char *field)
{
	if (!g_str_has_prefix(line->str, field))
		return false;
	g_string_erase(line, 0, strlen(field) + (line->str[strlen(field)] == ' '));
	return true;
}

static bool take_line(Events *events, GString *line, GError **error)
{
	/* A stream may begin with a byte order mark. */
	g_string_erase(line, 0, text_skip_bom(line->str) - line->str);
	if (line->len == 0)
		return dispatch(events, error);
	if (take_field(line, "error:")) /* not standard, but how some servers fail */
		return events->handler(events->context, "error", line, error);
	if (take_field(line, "event:")) {
		g_string_assign(events->name, line->str);
	} else if (take_field(line, "data:")) {
		if (events->has_data)
			g_string_append_c(events->data, '\n');
		g_string_append_len(events->data, line->str, line->len);
		events->has_data = true;
	}
	return true;
}

bool events_feed(Events *events, const char *bytes, size_t length, GError **error)
{
	for (size_t i = 0; i < length; i++) {
		bool ends_the_same_line = bytes[i] == '\n' && events->after_return;

		events->after_return = bytes[i] == '\r';
		if (bytes[i] != '\r' && bytes[i] != '\n') {
			g_string_append_c(events->line, bytes[i]);
		} else if (!ends_the_same_line) {
			if (!take_line(events, events->line, error))
				return false;
			g_string_truncate(events->line, 0);
		}
		if (events->line->len + events->data->len > EVENT_LIMIT)
			return failure(error, "the model sent an event of over %d MiB",
			               EVENT_LIMIT >> 20);
	}
	return true;
}
