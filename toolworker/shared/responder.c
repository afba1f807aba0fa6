#include "toolworker/shared/responder.h"

#include "toolworker/shared/orders.h"

static void on_closed(void *responder, const char *why G_GNUC_UNUSED)
{
	sd_event_exit(((struct responder *)responder)->loop, 0);
}

void responder_main(const Settings *settings, int socket, const struct confinement *confinement,
                    const struct rpc_method *methods)
{
	const struct rpc_service service = { methods, .closed = on_closed };
	struct responder responder = { settings };
	g_autoptr(GError) error = NULL;

	if (!confine(confinement, &error))
		order_fail(socket, error->message);
	else if (sd_event_new(&responder.loop) >= 0 &&
	         (responder.monitor =
	                  rpc_new(responder.loop, socket, socket, &service, &responder, NULL)))
		_exit(sd_event_loop(responder.loop) < 0 ? EXIT_FAILED : EXIT_DONE);
	_exit(EXIT_FAILED);
}
