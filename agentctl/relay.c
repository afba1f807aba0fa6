#include "agentctl/relay.h"

#include "agentctl/interrupt.h"
#include "common/files.h"
#include "common/rpc.h"
#include "common/socket.h"

enum {
	READ_SIZE = 64 << 10,
	LONGEST_EDITED = 1 << 20,
};

struct relay {
	const struct cli *cli;
	request_editor *edit;
	int daemon;
	GString *line;     /* from the client, so far */
	bool line_is_long; /* and its start has gone to the daemon as it was */
	GString *refusals; /* for the client, once the daemon is between lines */
	bool daemon_in_line;
};

/* Writes may block: the daemons always read. */
static bool pass_line(struct relay *relay, const char *line, size_t length)
{
	json_auto_t *request =
		relay->line_is_long ? NULL : json_loadb(line, length, JSON_ALLOW_NUL, NULL);
	json_auto_t *edited = json_deep_copy(request);
	g_autoptr(GError) error = NULL;

	if (!relay->edit || !json_object_get(request, "id") ||
	    (relay->edit(relay->cli, edited, &error) && json_equal(edited, request)))
		return write_all(relay->daemon, line, length);
	if (!error)
		return json_write_line(relay->daemon, json_incref(edited));

	json_auto_t *refusal = json_pack(
		"{s:s, s:O, s:{s:i, s:o}}", "jsonrpc", "2.0", "id", json_object_get(request, "id"),
		"error", "code", RPC_INVALID_PARAMS, "message", json_from_text(error->message));

	json_append(relay->refusals, refusal);
	g_string_append_c(relay->refusals, '\n');
	return true;
}

/* This and the next are false at the end of either side. */
static bool pass_requests(struct relay *relay)
{
	GString *line = relay->line;
	bool has_more = read_some(STDIN_FILENO, line, READ_SIZE) > 0, passed = true;

	for (const char *end;
	     passed && relay->edit && (end = memchr(line->str, '\n', line->len));) {
		passed = pass_line(relay, line->str, end + 1 - line->str);
		g_string_erase(line, 0, end + 1 - line->str);
		relay->line_is_long = false;
	}
	relay->line_is_long |= !relay->edit || line->len > LONGEST_EDITED;
	if (passed && (relay->line_is_long || !has_more)) {
		passed = pass_line(relay, line->str, line->len);
		g_string_truncate(line, 0);
	}
	return passed && has_more;
}

static bool pass_replies(struct relay *relay)
{
	char bytes[READ_SIZE];
	ssize_t length = TEMP_FAILURE_RETRY(read(relay->daemon, bytes, sizeof bytes));

	relay->daemon_in_line = length > 0 && bytes[length - 1] != '\n';
	return length > 0 && write_all(STDOUT_FILENO, bytes, length);
}

bool relay(const struct cli *cli, bool (*open_daemon)(const struct cli *, int *fd, GError **),
           request_editor *edit, GError **error)
{
	auto_fd int daemon = -1;

	if (cli->yes)
		return misuse(error, "--yes cannot apply here: the relay's client gives approvals");
	if (!open_daemon(cli, &daemon, error))
		return false;

	g_autoptr(GString) line = g_string_new(NULL), refusals = g_string_new(NULL);
	struct relay state = { cli, edit, daemon, line, .refusals = refusals };
	struct pollfd sources[] = { { STDIN_FILENO, POLLIN }, { daemon, POLLIN } };
	struct pollfd *requests = &sources[0], *replies = &sources[1];

	while (interrupt_poll(sources, G_N_ELEMENTS(sources), FOREVER, 0)) {
		if (requests->revents && !pass_requests(&state)) {
			shutdown(daemon, SHUT_WR); /* replies may still be due */
			requests->fd = -1;
		}
		if (replies->revents && !pass_replies(&state))
			break;
		if (!state.daemon_in_line && write_all(STDOUT_FILENO, refusals->str, refusals->len))
			g_string_truncate(refusals, 0);
	}
	return requests->fd < 0 || failure(error, "the connection ended before the input did");
}
