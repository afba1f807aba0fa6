/* Mixed calls on many connections at once leave memory and descriptors flat, and the audit chain
 * whole. CALLS and CONNECTIONS set the size. */
#include <inttypes.h>

#include "tests/support/checkpoints.h"
#include "tests/support/faults.h"
#include "tests/support/processes.h"

enum {
	STAGES = 4,                 /* the first is the warm-up */
	SLACK_KIB_A_PROCESS = 128,  /* the step by which malloc grows a heap */
	SLACK_KIB_FOR_STORE = 4096, /* the keeper's page cache */
};

/* In the arguments, @ is the connection and # the round. */
static const struct kind {
	const char *tool, *arguments, *expected;
	bool fails;
} kinds[] = {
	{ "write_file", "{'path': 'd@/a', 'content': 'one #\\n'}", "bytes" },
	{ "edit_file", "{'path': 'd@/a', 'old_text': 'one', 'new_text': 'two'}", "1 replacement" },
	{ "read_file", "{'path': 'd@/a'}", "two" },
	{ "bash", "{'command': 'echo @ # | tee d@/b; echo done'}", "done" },
	{ "grep", "{'pattern': 'two', 'path': 'd@'}", "two" },
	{ "glob", "{'pattern': 'd@/*'}", "/b" },
	{ "bash", "{'command': 'rm d@/b; seq 20000; exit 3'}", "20000", true },
	{ "read_file", "{'path': '../outside'}", "Path escapes workspace", true },
	{ "bash", "{'command': 'sudo true'}", "Dangerous command blocked", true },
	{ "bash", "{'command': 'echo # >~/@; cat ~/@; echo home'}", "home" },
	{ "own__do", "{'command': 'echo served'}", "served" },
	{ "task_list", "{}", "" },
	{ "grep", "{'pattern': 7, 'colour': true}", "wrong arguments", true },
	{ "nothing", "{}", "Unknown tool", true },
};

struct usage {
	int64_t processes, descriptors, kib;
};

static int setting(const char *name, int usual)
{
	return g_getenv(name) ? (int)g_ascii_strtoll(g_getenv(name), NULL, 10) : usual;
}

static struct usage usage_below(pid_t launcher)
{
	g_autoptr(GArray) pids = descendants_of(launcher);
	struct usage usage = { g_array_append_val(pids, launcher)->len };

	for (size_t i = 0; i < pids->len; i++) {
		g_autofree char *resident = status_of(g_array_index(pids, pid_t, i), "RssAnon");

		usage.descriptors += descriptors_of(g_array_index(pids, pid_t, i));
		usage.kib += g_ascii_strtoll(resident, NULL, 10);
	}
	return usage;
}

/* The last call's runner may still be on its way out. */
static struct usage usage_at_rest(pid_t launcher, const struct usage *expected)
{
	struct usage usage;

	assert_eventually((usage = usage_below(launcher),
	                   !expected || (usage.processes <= expected->processes &&
	                                 usage.descriptors <= expected->descriptors)));
	return usage;
}

static void play_round(GPtrArray *clients, int round)
{
	const struct kind *kind = &kinds[round % G_N_ELEMENTS(kinds)];

	for (unsigned i = 0; i < clients->len; i++) {
		g_autoptr(GString) text = g_string_new(kind->arguments);
		g_autofree char *own = g_strdup_printf("%u", i),
				*now = g_strdup_printf("%d", round);

		g_string_replace(text, "@", own, 0);
		g_string_replace(text, "#", now, 0);
		begin_call(clients->pdata[i], kind->tool,
		           json_loads(g_strdelimit(text->str, "'", '"'), 0, NULL));
	}
	for (unsigned i = 0; i < clients->len; i++) {
		Client *client = clients->pdata[i];

		check_result(await(client, client->results->pdata[0]), kind->fails, kind->expected,
		             __FILE__, __LINE__);
		g_ptr_array_set_size(client->results, 0);
		g_string_truncate(client->progress, 0);
	}
}

/* Connections that come and go must leave nothing in the launcher or the keeper. */
static void visit(Scratch *scratch, const char *socket)
{
	g_autoptr(Client) client = client_connect(socket, NULL);

	assert_succeeds(bash(client, "echo here"), "here");
	assert_string_equal(agentctl(scratch, "--socket", socket, "exec", "echo", "there").out,
	                    "there\n");
}

static void assert_memory_is_flat(const struct usage *warm, const struct usage *last)
{
#ifdef __SANITIZE_ADDRESS__
	print_message(
		"skipped: memory is not compared under ASan, which holds on to what is freed\n");
#else
	assert_in_range(last->kib, 1,
	                warm->kib + warm->processes * SLACK_KIB_A_PROCESS + SLACK_KIB_FOR_STORE);
#endif
}

static void many_calls_leave_nothing_behind(void **state)
{
	int connections = setting("CONNECTIONS", 5), visits = 0, round = 0;
	int rounds = setting("CALLS", 1200) / connections;
	const char *socket = scratch_path(*state, "../tools.sock");

	host_shell(*state, "cp " HELPER("mcp_server") " .");
	add_configuration(*state, "[mcp own]\ncommand=./mcp_server\n");

	pid_t launcher = start_program(*state,
	                               WORDS(PROGRAM("toolworker"), "--listen", socket,
	                                     "--workspace", ".", "-o", "audit.rotate_size=256K"),
	                               NULL);
	g_autoptr(GPtrArray) clients = g_ptr_array_new_with_free_func((GDestroyNotify)client_free);
	struct usage warm = { 0 }, usage = { 0 };

	for (int i = 0; i < connections; i++)
		g_ptr_array_add(clients, client_connect(socket, NULL));
	for (int stage = 1; stage <= STAGES; stage++) {
		for (; round < rounds * stage / STAGES; round++) {
			play_round(clients, round);
			if (stage > 1 && round % 20 == 0 && ++visits)
				visit(*state, socket);
		}
		usage = usage_at_rest(launcher, stage > 1 ? &warm : NULL);
		warm = stage > 1 ? warm : usage;
		print_message("%d calls: %" PRId64 " processes, %" PRId64 " descriptors, %" PRId64
		              " KiB\n",
		              round * connections, usage.processes, usage.descriptors, usage.kib);
	}
	/* Each connection has also had its server list its tools. */
	assert_contains(request(clients->pdata[0], "agentd/audit_verify", "{}"),
	                format("\"intact\":true,\"records\":%d,",
	                       2 * ((rounds + 1) * connections + 2 * visits)));
	assert_memory_is_flat(&warm, &usage);
}

int main(void)
{
	const struct CMUnitTest tests[] = { scratch_test(many_calls_leave_nothing_behind) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
