/* Server-sent events, from bytes that arrive in pieces of any size. */
#pragma once

#include "common/error.h"

enum {
	EVENT_LIMIT = 8 << 20 /* a larger event fails the request */
};

/* `name` is empty if the event has none. */
typedef bool event_handler(void *context, const char *name, const GString *data, GError **error);

typedef struct Events Events;

Events *events_new(event_handler *handler, void *context);
void events_free(Events *events);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Events, events_free)

/* Fails if the handler does, or if an event is over the limit. */
bool events_feed(Events *events, const char *bytes, size_t length, GError **error);
