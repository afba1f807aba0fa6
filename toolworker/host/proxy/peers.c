#include "toolworker/host/proxy/peers.h"

#include <sys/eventfd.h>

#include "common/files.h"
#include "common/socket.h"

struct request {
	const char *method;
	json_t *params, *result;
	GError **error;
	GAsyncQueue *done;
};

static struct {
	Rpc *monitor;
	GAsyncQueue *requests;
	int bell;
	int supervisor;
	GMutex supervisor_lock;
} peers;

static void on_reply(void *context, json_t *result, const GError *error)
{
	struct request *request = context;
	g_autoptr(GAsyncQueue) done = g_async_queue_ref(request->done);

	request->result = json_deep_copy(result);
	if (error)
		set_failure(request->error, error->code == RPC_REFUSED ? EACCES : 0, "%s",
		            error->message);
	g_async_queue_push(done, request);
}

static int on_bell(sd_event_source *source G_GNUC_UNUSED, int bell, uint32_t events G_GNUC_UNUSED,
                   void *unused G_GNUC_UNUSED)
{
	eventfd_t rings;

	eventfd_read(bell, &rings);
	/* Without a monitor the proxy ends, so nothing waits for ever. */
	for (struct request *request; (request = g_async_queue_try_pop(peers.requests));)
		rpc_request(peers.monitor, request->method, request->params, on_reply, request);
	return 0;
}

bool peers_connect(sd_event *loop, Rpc *monitor, int supervisor, GError **error)
{
	peers.monitor = monitor;
	peers.supervisor = supervisor;
	peers.requests = g_async_queue_new();
	peers.bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	return (peers.bell >= 0 &&
	        !(errno = -sd_event_add_io(loop, NULL, peers.bell, EPOLLIN, on_bell, NULL))) ||
	       failure_errno(error, "cannot watch an eventfd");
}

json_t *ask_monitor(const char *method, json_t *params, GError **error)
{
	g_autoptr(GAsyncQueue) done = g_async_queue_new();
	struct request request = { method, params, .error = error, .done = done };

	g_async_queue_push(peers.requests, &request);
	eventfd_write(peers.bell, 1);
	g_async_queue_pop(done);
	return request.result;
}

void tell_model(const char *text)
{
	json_decref(ask_monitor("note", json_pack("{s:o}", "text", json_from_text(text)), NULL));
}

bool jail_socket(const struct sockaddr_in *address, int *socket, GError **error)
{
	hold_lock(&peers.supervisor_lock);
	char tag;

	return (write_all(peers.supervisor, address, sizeof *address) &&
	        socket_receive_fd(peers.supervisor, &tag, socket) && *socket >= 0) ||
	       failure(error, "cannot make a socket in the jail");
}
