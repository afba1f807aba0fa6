/* Whatever fails, and whenever, the conversation stays valid and no call runs twice. The mock
 * checks every request. SEED=N plays another series of faults. */
#include <signal.h>

#include "tests/support/acp_client.h"
#include "tests/support/faults.h"

enum {
	ROUNDS = 30,
	STEPS = 3,
};

struct trial {
	Rig *rig;
	Editor *editor;
	const char *const *settings;
	int calls;
};

/* A command writes its call's id into the file `ran`. */
static json_t *random_call(struct trial *trial)
{
	int number = ++trial->calls;

	if (chance_below(3) == 0)
		return quoted_json("{'id': 'c%d', 'name': 'glob', 'arguments': {'pattern': '*'}}",
		                   number);
	return quoted_json("{'id': 'c%d', 'name': 'bash', 'arguments':"
	                   " {'command': 'echo c%d >> ran; sleep 0.00%d'}}",
	                   number, number, chance_below(5));
}

static void plan_turn(struct trial *trial)
{
	for (int step = 0; step < STEPS; step++) {
		json_t *calls = json_array();
		json_t *reply = json_pack("{s:s, s:s, s:o, s:s}", "thinking", "Hm.", "text",
		                          "Next.", "calls", calls, "header", "retry-after-ms: 1");

		for (int count = 1 + chance_below(3); count > 0; count--)
			json_array_append_new(calls, random_call(trial));
		if (chance_below(4) == 0) /* a dropped stream */
			json_object_set_new(reply, "cut", json_integer(1 + chance_below(5000)));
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

static void assert_it_goes_on(struct trial *trial)
{
	/* Twice, since a request from before the fault may still reach the mock, and take one. */
	mock_forget(trial->rig->mock);
	mock_reply(trial->rig->mock, "{'thinking': 'Yes.', 'text': 'Still here.'}");
	mock_reply(trial->rig->mock, "{'thinking': 'Yes.', 'text': 'Still here.'}");
	assert_string_equal(editor_prompt(trial->editor, "Still there?"), "end_turn");
	mock_forget(trial->rig->mock);
}

static void play_round(struct trial *trial, int round)
{
	size_t updates = chance_below(8 * STEPS);

	plan_turn(trial);
	editor_send_prompt(trial->editor, "Work");
	while (!trial->editor->answered && json_array_size(trial->editor->updates) < updates)
		editor_step(trial->editor);
	g_usleep(chance_below(2000));
	faults[round % G_N_ELEMENTS(faults)](trial);
	assert_it_goes_on(trial);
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
	for (char **id = ran; **id; id++) {
		assert_false(g_strv_contains((const char *const *)id + 1, *id));
		assert_non_null(json_object_get(results, *id));
		assert_lacks(spelled(json_object_get(results, *id)), "Not run");
	}
}

static void play(Rig *rig, const char *const *settings, int rounds)
{
	struct trial trial = { rig, editor_start(rig, settings), settings };

	for (int round = 0; round < rounds; round++)
		play_round(&trial, round);
	check_calls(&trial);
	assert_contains(spelled(trial.editor->updates), "interrupted");
}

static void an_anthropic_conversation_survives_faults_at_random_points(void **state)
{
	play(*state, NULL, ROUNDS);
}

static void an_openai_conversation_survives_faults_at_random_points(void **state)
{
	play(*state, WORDS("model.provider=openai"), ROUNDS / 2);
}

/* The turn under the fault may end in any way, but it ends. Returns how. */
static const char *try_a_turn(struct trial *trial)
{
	plan_turn(trial);
	editor_send_prompt(trial->editor, "Work");
	return editor_await(trial->editor);
}

static void a_conversation_survives_a_full_disk(void **state)
{
	Rig *rig = *state;
	const char *folder = format("%s/conversations", rig->scratch->state);

	disk_mount(folder);

	struct trial trial = { rig, editor_start(rig, NULL) };

	for (int round = 0; round < ROUNDS / 3; round++) {
		int filler = disk_fill(folder, round * 8192);
		const char *ending = try_a_turn(&trial);

		if (round == 0)
			assert_contains(ending, "disk is full");
		close(filler);
		assert_it_goes_on(&trial);
	}
	check_calls(&trial);
	assert_int_equal(rig_stop(&rig->agentd, SIGTERM), 0);
	assert_stores_are_whole(rig->scratch, "conversations/*.db");
	disk_unmount();
}

static void agentd_survives_running_out_of_descriptors(void **state)
{
	Rig *rig = *state;
	struct trial trial = { rig, editor_start(rig, WORDS("model.retries=0")) };
	Editor *other = editor_connect(rig);
	int refusals = 0;

	assert_string_equal(editor_call(other, "initialize", NULL), "ok");
	for (int spare = 0; spare < 16; spare++) {
		limit_descriptors(rig->agentd, descriptors_of(rig->agentd) + spare);
		if (text_equal(editor_new_session(other, rig->scratch->workspace), "ok"))
			assert_string_equal(editor_call(other, "session/close", NULL), "ok");
		else
			refusals++;
		try_a_turn(&trial);

		limit_descriptors(rig->agentd, RLIM_INFINITY);
		assert_it_goes_on(&trial);
	}

	/* One that cannot be accepted waits, and holds up nobody. */
	limit_descriptors(rig->agentd, 3);

	Editor *newcomer = editor_connect(rig);

	for (int i = 0; i < 3; i++)
		assert_string_equal(editor_call(other, "initialize", NULL), "ok");
	limit_descriptors(rig->agentd, RLIM_INFINITY);
	assert_string_equal(editor_call(newcomer, "initialize", NULL), "ok");
	assert_true(refusals > 0);
	assert_string_equal(editor_new_session(other, rig->scratch->workspace), "ok");
	check_calls(&trial);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		rig_test(an_anthropic_conversation_survives_faults_at_random_points),
		rig_test(an_openai_conversation_survives_faults_at_random_points),
		rig_test(a_conversation_survives_a_full_disk),
		rig_test(agentd_survives_running_out_of_descriptors),
	};

	own_the_mounts();
	return cmocka_run_group_tests(tests, NULL, NULL);
}
