/* A step of agentd's loop, as an instant model sees it: from its reply to the end of the next
 * request. That holds a whole read_file call and two writes to the history. */
#include <netinet/in.h>
#include <netinet/tcp.h>

#include "common/files.h"
#include "tests/bench/bench.h"

enum {
	STEPS = 1020,
	WINDOW = 20, /* steps to each side of the one that a row names */
};

#define EVENT(type, rest) "event: " type "\ndata: {\"type\":\"" type "\"" rest "}\n\n"
#define REPLY(block, delta, stop) \
	EVENT("message_start", ",\"message\":{\"usage\":{\"input_tokens\":1}}") \
	EVENT("content_block_start", ",\"index\":0,\"content_block\":" block) \
	EVENT("content_block_delta", ",\"index\":0,\"delta\":" delta) \
	EVENT("content_block_stop", ",\"index\":0") \
	EVENT("message_delta", \
	      ",\"delta\":{\"stop_reason\":\"" stop "\"},\"usage\":{\"output_tokens\":1}") \
	EVENT("message_stop", "")

static const char calling[] =
	REPLY("{\"type\":\"tool_use\",\"id\":\"call_%d\",\"name\":\"read_file\",\"input\":{}}",
              "{\"type\":\"input_json_delta\",\"partial_json\":\"{\\\"path\\\":\\\"notes\\\"}\"}",
              "tool_use");
static const char finishing[] =
	REPLY("{\"type\":\"text\",\"text\":\"\"}",
              "{\"type\":\"text_delta\",\"text\":\"Done %d.\"}", "end_turn");

struct model {
	int listener;
	double took[STEPS + 1];
	size_t size[STEPS + 1];
};

static void read_request(int socket, GString *request)
{
	size_t length = SIZE_MAX;

	for (g_string_truncate(request, 0); request->len < length;) {
		expect(read_some(socket, request, 1 << 20) > 0,
		       "agentd did not keep its connection");

		const char *body = length == SIZE_MAX ? strstr(request->str, "\r\n\r\n") : NULL;

		if (body)
			length =
				body + 4 - request->str +
				strtoul(strcasestr(request->str, "content-length:") + 15, NULL, 10);
	}
}

/* It accepts one connection, so a second would fail the run. */
static void *serve(void *data)
{
	struct model *model = data;
	auto_fd int socket = accept4(model->listener, NULL, NULL, SOCK_CLOEXEC);
	g_autoptr(GString) request = g_string_new(NULL);
	double replied = 0;

	setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
	/* It asks about the model, and then for the list of them. */
	for (int lookups = 0; lookups < 2; lookups++) {
		for (g_string_truncate(request, 0); !strstr(request->str, "\r\n\r\n");)
			expect(read_some(socket, request, 1 << 20) > 0, "agentd sent no request");
		dprintf(socket, "HTTP/1.1 404 -\r\ncontent-length: 0\r\n\r\n");
	}
	for (int step = 0; step <= STEPS; step++) {
		read_request(socket, request);
		model->took[step] = now_ms() - replied;
		model->size[step] = request->len;
		expect(step == 0 || strstr(request->str + request->len - MIN(request->len, 8000),
		                           "xxxx"),
		       "the tool's result is missing");

		const char *body = format(step < STEPS ? calling : finishing, step);
		const char *response = format(
			"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nContent-Length: %zu\r\n\r\n%s",
			strlen(body), body);

		replied = now_ms();
		write_all(socket, response, strlen(response));
	}
	return NULL;
}

void bench_loop(void)
{
	static struct model model;
	struct sockaddr_in address = { AF_INET, 0, { htonl(INADDR_LOOPBACK) } };
	const char *folder = new_folder();

	model.listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
	expect(bind(model.listener, (void *)&address, sizeof address) == 0 &&
	               listen(model.listener, 1) == 0 &&
	               getsockname(model.listener, (void *)&address,
	                           &(socklen_t){ sizeof address }) == 0,
	       "cannot listen");
	put(folder, "notes", g_strnfill(400, 'x'));

	GThread *server = g_thread_new("model", serve, &model);

	run(folder, WORDS("env", "ANTHROPIC_API_KEY=none", PROGRAM("agentctl"), "-o",
	                  format("model.base_url=http://127.0.0.1:%d", ntohs(address.sin_port)),
	                  "-o", "agent.max_steps=2000", "ask", "--json", "go"));
	g_thread_join(server);

	static const int rows[] = { WINDOW + 2, 100, 1000 };
	double baseline = 0;

	for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
		g_autoptr(GArray) samples = g_array_new(false, false, sizeof(double));

		g_array_append_vals(samples, &model.took[rows[i] - WINDOW], 2 * WINDOW + 1);

		double median = print_row(
			i ? "" : "A step of the loop, on one connection",
			format("step %d, %zu KiB sent", rows[i], model.size[rows[i]] >> 10),
			samples, baseline);

		baseline = baseline ?: median;
	}
}
