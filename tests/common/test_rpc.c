/* JSON-RPC framing: an Rpc at one end of a socket, and raw bytes at the other. */
#include <sys/socket.h>

#include "common/channel.h"
#include "common/rpc.h"
#include "tests/support/scratch.h"

typedef struct {
	sd_event *loop;
	Rpc *rpc;
	int peer;
	const char *closed;
} Pair;

static void echo(void *pair, json_t *id, json_t *params)
{
	rpc_reply(((Pair *)pair)->rpc, id, json_incref(params));
}

static void on_closed(void *pair, const char *why)
{
	((Pair *)pair)->closed = why;
}

static int setup(void **state)
{
	static const struct rpc_method methods[] = { { "echo", echo }, { 0 } };
	static const struct rpc_service service = { methods, .closed = on_closed };
	Pair *pair = *state = g_new0(Pair, 1);
	int fds[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, fds) < 0 ||
	    sd_event_new(&pair->loop) < 0)
		return -1;
	pair->peer = fds[1];
	pair->rpc = rpc_new(pair->loop, fds[0], fds[0], &service, pair, NULL);
	return !pair->rpc;
}

static int teardown(void **state)
{
	Pair *pair = *state;

	rpc_free(pair->rpc);
	sd_event_unref(pair->loop);
	release_fd(&pair->peer);
	g_free(pair);
	return 0;
}

static void settle(Pair *pair)
{
	while (sd_event_run(pair->loop, 0) > 0)
		continue;
}

/* At most `piece` bytes reach the Rpc at a time. ' stands for ". */
static void feed(Pair *pair, const char *quoted, size_t piece)
{
	g_autofree char *text = g_strdelimit(g_strdup(quoted), "'", '"');

	for (size_t done = 0, length = strlen(text); done < length; settle(pair)) {
		ssize_t written = write(pair->peer, text + done, MIN(piece, length - done));

		assert_true(written > 0);
		done += written;
	}
}

/* All that the Rpc has to say, with ' for ". */
static const char *answers(Pair *pair)
{
	GString *text = g_string_new(NULL);
	char buffer[1 << 16];

	for (ssize_t got; settle(pair), (got = read(pair->peer, buffer, sizeof buffer)) > 0;)
		g_string_append_len(text, buffer, got);
	return until_teardown(g_strdelimit(g_string_free(text, false), "\"", '\''));
}

static const char *ask(Pair *pair, const char *text)
{
	feed(pair, text, SIZE_MAX);
	return answers(pair);
}

static void messages_are_the_same_wherever_the_bytes_are_cut(void **state)
{
	const char *text = "{'id':1,'method':'echo','params':{'a':'é\\n模'}}\r\n\n \r\n"
			   "{'method':'echo'}\n{'method':'echo','id':'two'}\n";

	for (size_t piece = 1; piece <= strlen(text); piece++) {
		feed(*state, text, piece);
		assert_string_equal(answers(*state),
		                    "{'jsonrpc':'2.0','id':1,'result':{'a':'é\\n模'}}\n"
		                    "{'jsonrpc':'2.0','id':'two','result':{}}\n");
	}
}

static void the_last_line_needs_no_line_feed(void **state)
{
	Pair *pair = *state;

	assert_string_equal(ask(pair, "{'id':1,'method':'echo'}"), "");
	shutdown(pair->peer, SHUT_WR);
	assert_contains(answers(pair), "'id':1,'result'");
	assert_string_equal(pair->closed, "it closed the connection");
}

static void a_bad_message_is_refused_by_its_own_id_if_it_has_one(void **state)
{
	static const char *const rows[][2] = {
		{ "hello", "'id':null,'error':{'code':-32700" },
		{ "[{'id':1,'method':'echo'}]", "'id':null,'error':{'code':-32600" },
		{ "{'id':2}", "'id':2,'error':{'code':-32600" },
		{ "{'id':1.5,'method':'echo'}", "'id':null,'error':{'code':-32600" },
		{ "{'id':3,'method':'absent'}", "'id':3,'error':{'code':-32601" },
		{ "{'id':4,'method':'echo','params':[]}", "'id':4,'error':{'code':-32602" },
		{ "{'method':'echo','params':{'id':0,'a':'\\ud800'},'id':5}",
		  "'id':5,'error':{'code':-32602" },
		{ "{'id':6,'method':'echo','params':{'a':'\xff'}}",
		  "'id':6,'error':{'code':-32602" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
		const char *both =
			ask(*state, format("%s\n{'id':9,'method':'echo'}\n", rows[i][0]));

		assert_contains(both, rows[i][1]);
		assert_contains(both, "'id':9,'result'");
	}
}

static void a_message_may_fill_the_limit_and_not_pass_it(void **state)
{
	const char *frame = "{'method':'echo','more':['%*s'],'id':7}\n";
	int room = CHANNEL_LINE_LIMIT - (strlen(frame) - strlen("%*s\n"));

	assert_contains(ask(*state, format(frame, room + 1, "")), "'id':7,'error':{'code':-32602");
	assert_contains(ask(*state, format(frame, room + (1 << 20), "")), "it is over 16 MiB");
	assert_contains(ask(*state, format(frame, room, "")), "'id':7,'result'");
}

static void keep_answer(void *answer, json_t *result, const GError *error)
{
	*(const char **)answer = format("%s", error ? error->message : json_string_value(result));
}

static void replies_find_their_requests_and_a_hangup_fails_the_rest(void **state)
{
	Pair *pair = *state;
	const char *got[4] = { 0 };

	for (int i = 0; i < 4; i++)
		assert_int_equal(rpc_request(pair->rpc, "question", NULL, keep_answer, &got[i]),
		                 i + 1);
	rpc_forget(pair->rpc, 3);
	ask(pair,
	    "{'id':2,'error':{'code':1,'message':'no'}}\n{'id':1,'result':'yes'}\n"
	    "{'id':1,'result':'again'}\n{'id':3,'result':'late'}\n{'id':99,'result':'stray'}\n");
	release_fd(&pair->peer);
	settle(pair);
	assert_string_equal(got[0], "yes");
	assert_string_equal(got[1], "no");
	assert_null(got[2]);
	assert_string_equal(got[3], "it closed the connection");
}

static void a_peer_that_stops_reading_is_dropped_and_a_slow_one_is_not(void **state)
{
	Pair *pair = *state;
	json_auto_t *large = json_pack("{s:s}", "pad", format("%*s", 1 << 20, ""));

	for (int i = 0; i < 4; i++)
		rpc_notify(pair->rpc, "news", json_incref(large));
	assert_true(rpc_backlog(pair->rpc) > 0);
	assert_true(strlen(answers(pair)) > 4 << 20);
	assert_null(pair->closed);
	for (int i = 0; i < (CHANNEL_BACKLOG_LIMIT >> 20) + 8; i++)
		rpc_notify(pair->rpc, "news", json_incref(large));
	settle(pair);
	assert_string_equal(pair->closed, "it stopped reading");
}

#define pair_test(test) cmocka_unit_test_setup_teardown(test, setup, teardown)

int main(void)
{
	const struct CMUnitTest tests[] = {
		pair_test(messages_are_the_same_wherever_the_bytes_are_cut),
		pair_test(the_last_line_needs_no_line_feed),
		pair_test(a_bad_message_is_refused_by_its_own_id_if_it_has_one),
		pair_test(a_message_may_fill_the_limit_and_not_pass_it),
		pair_test(replies_find_their_requests_and_a_hangup_fails_the_rest),
		pair_test(a_peer_that_stops_reading_is_dropped_and_a_slow_one_is_not),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
