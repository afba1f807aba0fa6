/* Usage: bench SCRATCH PEERS LINUX_TREE [SUITE...]. tests/bench/run sets all three up. */
#include "tests/bench/bench.h"

const char *scratch, *peers, *linux_tree;

static const struct {
	const char *name;
	void (*run)(void);
} suites[] = {
	{ "commands", bench_commands },
	{ "exec", bench_exec },
	{ "tree", bench_tree },
	{ "undo", bench_undo },
	{ "build", bench_build },
	{ "files", bench_files },
	{ "search", bench_search },
	{ "loop", bench_loop },
	{ "connections", bench_connections },
	{ "growth", bench_growth },
	{ "caches", bench_caches },
	{ "network", bench_network },
};

int main(int argc, char **argv)
{
	expect(argc >= 4, "usage: bench SCRATCH PEERS LINUX_TREE [SUITE...]");
	scratch = argv[1];
	peers = argv[2];
	linux_tree = argv[3];
	setlinebuf(stdout);
	puts("| Work | Contender | Median | 99th percentile | Ratio |\n|---|---|--:|--:|--:|");
	for (size_t i = 0; i < G_N_ELEMENTS(suites); i++)
		if (argc == 4 || g_strv_contains((const char *const *)argv + 4, suites[i].name))
			suites[i].run();
	return 0;
}
