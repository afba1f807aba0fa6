/* The real agentd and toolworker with a mock model behind them, and ACP clients in front. */
#pragma once

#include "common/rpc.h"
#include "tests/support/mock_model.h"

typedef struct {
	Scratch *scratch;
	MockModel *mock;
	const char *socket, *worker_socket;
	pid_t agentd, toolworker; /* 0 when stopped */
	GPtrArray *editors;
} Rig;

/* A test whose `*state` is a Rig with a scratch and a mock, and no daemon yet. */
#define rig_test(test) cmocka_unit_test_setup_teardown(test, rig_setup, rig_teardown)
int rig_setup(void **state);
/* Asserts that agentd, if it is running, stops cleanly. */
int rig_teardown(void **state);

/* `settings` are SECTION.KEY=VALUE, and may be null. */
void rig_start_agentd(Rig *rig, const char *const *settings);
void rig_start_toolworker(Rig *rig, const char *const *settings);
/* Returns its status. */
int rig_stop(pid_t *daemon, int signal);
/* Kills the toolworker and its monitors at once, so that none of them can answer a call. */
void rig_crash_toolworker(Rig *rig);

/* An ACP client. It lasts until the teardown, as do the strings that these functions return. */
typedef struct {
	Rig *rig;
	sd_event *loop;
	Rpc *rpc; /* null once it has left */
	const char *session;

	/* What came since the last request began. */
	json_t *updates;
	GString *said, *notices;
	json_t *questions;
	const char *choice; /* the option that it picks; null leaves a question open */

	/* The answer to the last request. */
	bool answered;
	json_t *result;
	const char *error;
	int code;
} Editor;

/* Connects, and sends nothing. */
Editor *editor_connect(Rig *rig);
Editor *editor_on(Rig *rig, int fd);
/* Starts the daemons that are not running, connects, and opens a new session. */
Editor *editor_start(Rig *rig, const char *const *settings);
/* Connects, and resumes a session. */
Editor *editor_resume(Rig *rig, const char *session);
void editor_leave(Editor *editor);

/* Takes `params`, which may be null, and adds the sessionId. */
void editor_send(Editor *editor, const char *method, json_t *params);
void editor_send_prompt(Editor *editor, const char *text);
void editor_cancel(Editor *editor);
/* Handles one event. */
void editor_step(Editor *editor);
/* Waits for the answer. Returns the error's message, or the stop reason, or else "ok". */
const char *editor_await(Editor *editor);
const char *editor_call(Editor *editor, const char *method, json_t *params);
const char *editor_prompt(Editor *editor, const char *text);
const char *editor_new_session(Editor *editor, const char *cwd);

/* As compact JSON, with ' in place of ", so that a test can quote a part of it. */
const char *spelled(const json_t *value);
/* The messages of a request to the mock, spelled. */
const char *messages_sent(Rig *rig, int index);
