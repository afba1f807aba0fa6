#include "tests/support/checkpoints.h"

#include <signal.h>
#include <sqlite3.h>

const char *tree_of(Scratch *scratch)
{
	return host_shell(scratch, "{ find . -mindepth 1 ! -name 'mine*' -printf '%p %y %m %l\\0'\n"
	                           "  find . -type f ! -name 'mine*' -exec sha256sum -z {} +\n"
	                           "} | sort -z | tr '\\0' '\\n'");
}

const char *request(Client *client, const char *method, const char *params)
{
	g_autofree char *json = g_strdelimit(g_strdup(params), "'", '"');
	g_autoptr(GError) error = NULL;
	json_auto_t *result = rpc_call(client->rpc, method, json_loads(json, 0, NULL), &error);

	return result ? until_teardown(json_dumps(result, JSON_COMPACT))
	              : format("refused: %s", error->message);
}

const char *call_name(const Result *result)
{
	return json_get_text(json_object_get(result->json, "_meta"), "agentd/call");
}

const char *store_path(Scratch *scratch)
{
	return host_shell(scratch, format("printf %%s '%s'/undo/*.sqlite", scratch->state));
}

void run_sql(const char *path, const char *sql)
{
	sqlite3 *db;

	assert_int_equal(sqlite3_open(path, &db), SQLITE_OK);
	assert_int_equal(sqlite3_exec(db, sql, NULL, NULL, NULL), SQLITE_OK);
	sqlite3_close(db);
}

pid_t keeper_of(const Client *client)
{
	pid_t child;

	for (size_t i = 0; (child = child_of(client->server, i)); i++) {
		g_autofree char *name = NULL;

		if (g_file_get_contents(format("/proc/%d/comm", child), &name, NULL, NULL) &&
		    text_equal(name, "agentd-keeper\n") && is_alive(child))
			return child;
	}
	return 0;
}

void crash(Client *client)
{
	g_autoptr(GArray) processes = descendants_of(client->server);

	assert_int_not_equal(keeper_of(client), 0);
	kill(keeper_of(client), SIGSTOP);
	stop_program(client->server, SIGKILL);
	for (size_t i = 0; i < processes->len; i++)
		kill(g_array_index(processes, pid_t, i), SIGKILL);
	assert_eventually(!any_is_alive(processes));
	client->server = 0;
	client_free(client);
}

const char *call_name_of(struct run run)
{
	json_auto_t *result = json_loads(run.out, 0, NULL);

	return format("%s", json_get_text(json_object_get(result, "_meta"), "agentd/call"));
}

void need_git(Scratch *scratch)
{
	need_program("git");
	put_file(scratch, "../home/.gitconfig",
	         "[user]\nname = t\nemail = t@example.org\n[init]\ndefaultBranch = main\n");
}

void need_birth_times(Scratch *scratch)
{
	if (text_equal(host_shell(scratch, "stat -c %W ."), "0\n"))
		skip_because("this file system does not say when a file was made");
}
