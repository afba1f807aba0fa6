/* The collector: puts one monitor's status or stop request to all the others, and joins their
 * answers. May touch:  its sockets to those monitors. Distrusts:  nobody, but a monitor may be too
 * busy to answer. If subverted, it can see and stop anyone's calls, and lie about them. */
#include "toolworker/host/collector/collector.h"

#include "common/meta_status.h"
#include "common/rpc.h"
#include "policy/kernel/confine.h"
#include "toolworker/shared/orders.h"

enum {
	PATIENCE_US = 5 * G_USEC_PER_SEC
};

struct collector {
	sd_event *loop;
	Rpc *monitor;
	GPtrArray *others; /* of Rpc, or null */
	json_t *id, *found;
	json_int_t waiting, silent;
};

static void reply(struct collector *collector)
{
	json_auto_t *id = g_steal_pointer(&collector->id);

	if (id)
		rpc_reply(collector->monitor, id,
		          json_pack("{s:O, s:I}", "found", collector->found, "silent",
		                    collector->silent + collector->waiting));
}

/* One that hangs up has ended, and has nothing to show. */
static void on_answer(void *context, json_t *result, const GError *error)
{
	struct collector *collector = context;

	json_array_extend(collector->found, json_object_get(result, "found"));
	collector->silent += error && error->code != RPC_DISCONNECTED;
	if (--collector->waiting == 0)
		reply(collector);
}

static int on_patience_over(sd_event_source *source G_GNUC_UNUSED, uint64_t now G_GNUC_UNUSED,
                            void *collector)
{
	reply(collector);
	return 0;
}

static void collect(struct collector *collector, const char *method, json_t *id, json_t *params)
{
	collector->id = json_incref(id);
	for (size_t i = 0; i < collector->others->len; i++) {
		Rpc *other = collector->others->pdata[i];

		if (!other)
			collector->silent++;
		else if (rpc_request(other, method, json_incref(params), on_answer, collector))
			collector->waiting++;
	}
	sd_event_add_time_relative(collector->loop, NULL, CLOCK_MONOTONIC, PATIENCE_US, 0,
	                           on_patience_over, collector);
	if (collector->waiting == 0)
		reply(collector);
}

static void on_status(void *collector, json_t *id, json_t *params)
{
	collect(collector, METHOD_STATUS, id, params);
}

static void on_stop(void *collector, json_t *id, json_t *params)
{
	collect(collector, METHOD_STOP, id, params);
}

static void on_closed(void *collector, const char *why G_GNUC_UNUSED)
{
	sd_event_exit(((struct collector *)collector)->loop, 0);
}

void collector_main(int monitor, const int *others, size_t count)
{
	static const struct rpc_method methods[] = {
		{ METHOD_STATUS, on_status },
		{ METHOD_STOP, on_stop },
		{ 0 },
	};
	static const struct rpc_service service = { methods, .closed = on_closed };
	struct collector collector = { .others = g_ptr_array_new(), .found = json_array() };
	g_autoptr(GError) error = NULL;

	if (!confine(&(struct confinement){ 0 }, &error)) {
		order_fail(monitor, error->message);
		_exit(EXIT_FAILED);
	}
	if (sd_event_new(&collector.loop) < 0)
		_exit(EXIT_FAILED);
	for (const int *other = others; other < others + count; other++)
		g_ptr_array_add(collector.others, *other < 0 ? NULL
		                                             : rpc_new(collector.loop, *other,
		                                                       *other, NULL, NULL, NULL));
	collector.monitor = rpc_new(collector.loop, monitor, monitor, &service, &collector, NULL);
	_exit(collector.monitor && sd_event_loop(collector.loop) >= 0 ? EXIT_DONE : EXIT_FAILED);
}
