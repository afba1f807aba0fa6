/* Any bytes arrive on a socket. The answers must be JSON, and the same wherever the bytes are cut.
 */
#include "common/rpc.h"

#include <sys/socket.h>

#include "common/files.h"
#include "tests/fuzz/support/fuzz.h"

static void on_echo(void *rpc, json_t *id, json_t *params)
{
	rpc_reply(*(Rpc **)rpc, id, json_incref(params));
}

static void on_note(void *rpc, json_t *params)
{
	rpc_notify(*(Rpc **)rpc, "noted", json_incref(params));
}

static void on_reply(void *rpc, json_t *result, const GError *error)
{
	assert(!result != !error);
	rpc_notify(*(Rpc **)rpc, "settled", json_pack("{s:b}", "ok", result != NULL));
}

static GString *answers_to(const uint8_t *data, size_t size, size_t piece)
{
	static const struct rpc_method methods[] = { { "echo", on_echo },
		                                     { "note", .notification = on_note },
		                                     { 0 } };
	static const struct rpc_service service = { methods };
	static sd_event *loop;
	GString *answers = g_string_new(NULL);
	int pair[2];

	g_assert(loop || sd_event_new(&loop) >= 0);
	socket_pair(pair);

	auto_fd int peer = pair[0];
	g_autoptr(Rpc) rpc = rpc_new(loop, pair[1], pair[1], &service, &rpc, NULL);

	rpc_request(rpc, "question", NULL, on_reply, &rpc);
	for (size_t done = 0; done < size; done += piece) {
		g_assert(write_all(peer, data + done, MIN(piece, size - done)));
		do
			settle(loop);
		while (read_some(peer, answers, 1 << 16) > 0);
	}
	shutdown(peer, SHUT_WR);
	do
		settle(loop);
	while (read_some(peer, answers, 1 << 16) > 0);
	return answers;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autoptr(GString) whole = answers_to(data, size, size);
	g_autoptr(GString) cut = answers_to(data, size, size / (2 + size % 7) + 1);
	g_auto(GStrv) lines = g_strsplit(whole->str, "\n", -1);

	assert(g_string_equal(whole, cut));
	for (char **line = lines; line[1]; line++) {
		json_auto_t *message = json_loads(*line, JSON_ALLOW_NUL, NULL);

		assert(text_equal(json_get_text(message, "jsonrpc"), "2.0"));
	}
	return 0;
}
