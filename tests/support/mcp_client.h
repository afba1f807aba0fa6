/* An MCP client of the real toolworker. */
#pragma once

#include "common/rpc.h"
#include "tests/support/scratch.h"

typedef struct {
	pid_t server; /* 0 if it connected to one that was already running */
	int socket;   /* which the Rpc owns */
	sd_event *loop;
	Rpc *rpc;
	json_t *hello;      /* the result of initialize */
	GString *progress;  /* the messages of all progress notifications */
	const char *answer; /* to an elicitation: accept, decline or cancel; null leaves it open */
	const char *scope;  /* if set, an acceptance fills in the form, with this scope */
	int questions;      /* so far */
	json_t *question_id;
	GString *notices;
	json_t *question; /* the last elicitation's params */
	GPtrArray *results;
} Client;

typedef struct {
	bool done;
	json_int_t id;
	bool is_error; /* a JSON-RPC error counts too */
	char *text;
	json_t *json; /* the whole result; null after a JSON-RPC error */
} Result;

/* Starts `toolworker --stdio` on the scratch workspace, with more flags unless null. */
Client *client_start(Scratch *scratch, const char *const *flags);
/* Waits for the socket, then initializes with `params` added to the usual ones, unless null. */
Client *client_connect(const char *socket, json_t *params);
/* The same on a connection that is already open. */
Client *client_open(int fd, json_t *params);
/* Closes the connection, and asserts that a server of its own then exits with status 0. */
void client_free(Client *client);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Client, client_free)
/* Answers the last question. */
void client_answer(Client *client, const char *action, const char *scope);
/* Handles what the server sends until the condition holds. */
#define client_await(client, condition) \
	assert_eventually(({ \
		while (sd_event_run((client)->loop, 0) > 0) \
			continue; \
		(condition); \
	}))

/* The arguments are those of json_pack(). A Result lasts until its Client is freed. */
#define call_tool(client, name, ...) await(client, begin_call(client, name, json_pack(__VA_ARGS__)))
#define bash(client, command) call_tool(client, "bash", "{s:s}", "command", command)
Result *begin_call(Client *client, const char *name, json_t *arguments);
Result *await(Client *client, Result *result);

#define assert_succeeds(result, part) check_result(result, false, part, __FILE__, __LINE__)
#define assert_fails(result, part) check_result(result, true, part, __FILE__, __LINE__)
void check_result(const Result *result, bool is_error, const char *part, const char *file,
                  int line);

/* All records in the scratch audit log, oldest first. */
json_t *audit_records(Scratch *scratch);
