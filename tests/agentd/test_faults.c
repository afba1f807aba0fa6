/* Whatever fails, and whenever, the conversation stays valid and no call runs twice. The mock
 * checks every request. SEED=N plays another series of faults. */
#include <signal.h>

#include "tests/support/acp_client.h"

enum {
	ROUNDS = 30,
	STEPS = 3,
};

struct trial {
	Rig *rig;
	Editor *editor;
	const char *const *settings;
	GRand *random;
	int calls;
};

static int below(struct trial *trial, int limit)
{
	return g_rand_int_range(trial->random, 0, limit);
}

/* A command writes its call's id into the file `ran`. */
static json_t *random_call(struct trial *trial)
{
	int number = ++trial->calls;

	if (below(trial, 3) == 0)
		return quoted_json("{'id': 'c%d', 'name': 'glob', 'arguments': {'pattern': '*'}}",
		                   number);
	return quoted_json("{'id': 'c%d', 'name': 'bash', 'arguments':"
	                   " {'command': 'echo c%d >> ran; sleep 0.00%d'}}",
	                   number, number, below(trial, 5));
}

static void plan_turn(struct trial *trial)
{
	for (int step = 0; step < STEPS; step++) {
		json_t *calls = json_array();
		json_t *reply = json_pack("{s:s, s:s, s:o, s:s}", "thinking", "Hm.", "text",
		                          "Next.", "calls", calls, "header", "retry-after-ms: 1");

		for (int count = 1 + below(trial, 3); count > 0; count--)
			json_array_append_new(calls, random_call(trial));
		if (below(trial, 4) == 0) /* a dropped stream */
			json_object_set_new(reply, "cut", json_integer(1 + below(trial, 5000)));
		mock_queue(trial->rig->mock, reply);
	}
	mock_reply(trial->rig->mock, "{'text': 'Done.'}");
}

static void cancel(struct trial *trial)
{
	editor_cancel(trial->editor);
	editor_await(trial->editor);
}

static void leave(struct trial *trial)
{
	editor_leave(trial->editor);
	trial->editor = editor_resume(trial->rig, trial->editor->session);
}

static void kill_agentd(struct trial *trial)
{
	rig_stop(&trial->rig->agentd, SIGKILL);
	rig_start_agentd(trial->rig, trial->settings);
	leave(trial);
}

static void stop_agentd(struct trial *trial)
{
	assert_int_equal(rig_stop(&trial->rig->agentd, SIGTERM), 0);
	rig_start_agentd(trial->rig, trial->settings);
	leave(trial);
}

static void kill_toolworker(struct trial *trial)
{
	rig_stop(&trial->rig->toolworker, SIGKILL);
	editor_await(trial->editor);
	rig_start_toolworker(trial->rig, NULL);
}

static void (*const faults[])(struct trial *trial) = {
	cancel, leave, kill_agentd, stop_agentd, kill_toolworker,
};

static void play_round(struct trial *trial, int round)
{
	size_t updates = below(trial, 8 * STEPS);

	plan_turn(trial);
	editor_send_prompt(trial->editor, "Work");
	while (!trial->editor->answered && json_array_size(trial->editor->updates) < updates)
		editor_step(trial->editor);
	g_usleep(below(trial, 2000));
	faults[round % G_N_ELEMENTS(faults)](trial);

	/* Twice, since a request from before the fault may still reach the mock, and take one. */
	mock_forget(trial->rig->mock);
	mock_reply(trial->rig->mock, "{'thinking': 'Yes.', 'text': 'Still here.'}");
	mock_reply(trial->rig->mock, "{'thinking': 'Yes.', 'text': 'Still here.'}");
	assert_string_equal(editor_prompt(trial->editor, "Still there?"), "end_turn");
	mock_forget(trial->rig->mock);
}

static void check_calls(struct trial *trial)
{
	g_auto(GStrv) ran = g_strsplit(file_text(trial->rig->scratch, "ran"), "\n", -1);
	json_auto_t *results = json_object();
	json_t *update;
	size_t i;

	assert_string_equal(editor_call(trial->editor, "session/load", NULL), "ok");
	json_array_foreach (trial->editor->updates, i, update)
		if (text_equal(json_get_text(update, "sessionUpdate"), "tool_call_update"))
			json_object_set(results, json_get_text(update, "toolCallId"), update);
	assert_contains(spelled(results), "interrupted");
	for (char **id = ran; **id; id++) {
		assert_false(g_strv_contains((const char *const *)id + 1, *id));
		assert_non_null(json_object_get(results, *id));
		assert_lacks(spelled(json_object_get(results, *id)), "Not run");
	}
}

static void play(Rig *rig, const char *const *settings, int rounds)
{
	unsigned seed = g_ascii_strtoull(g_getenv("SEED") ?: "1", NULL, 10);
	g_autoptr(GRand) random = g_rand_new_with_seed(seed);
	struct trial trial = { rig, editor_start(rig, settings), settings, random };

	for (int round = 0; round < rounds; round++)
		play_round(&trial, round);
	check_calls(&trial);
}

static void an_anthropic_conversation_survives_faults_at_random_points(void **state)
{
	play(*state, NULL, ROUNDS);
}

static void an_openai_conversation_survives_faults_at_random_points(void **state)
{
	play(*state, WORDS("model.provider=openai"), ROUNDS / 2);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		rig_test(an_anthropic_conversation_survives_faults_at_random_points),
		rig_test(an_openai_conversation_survives_faults_at_random_points),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
