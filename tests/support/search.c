#include "tests/support/search.h"

#include <fcntl.h>

#include "tests/support/processes.h"

#ifdef __SANITIZE_ADDRESS__
#define IS_SANITIZED true
#else
#define IS_SANITIZED false
#endif

/* Mappings past the limit are a sanitizer's shadow. */
bool memory_holds(pid_t pid, const char *text)
{
	g_autoptr(FILE) maps = fopen(format("/proc/%d/maps", pid), "re");
	auto_fd int memory = open(format("/proc/%d/mem", pid), O_RDONLY | O_CLOEXEC);
	char line[PATH_MAX * 2], *rest;
	bool found = false;

	while (maps && !found && fgets(line, sizeof line, maps)) {
		uint64_t from = strtoull(line, &rest, 16),
			 size = strtoull(rest + 1, &rest, 16) - from;
		g_autofree char *bytes = rest[1] == 'r' && size <= 64 << 20 ? g_malloc(size) : NULL;
		ssize_t length = bytes ? pread(memory, bytes, size, (off_t)from) : 0;

		found = length > 0 && memmem(bytes, length, text, strlen(text));
	}
	return found;
}

static void search_memory(Scratch *scratch, Client *client, const char *secret)
{
	pid_t supervisor = process_named(client->server, "agentd-jail");

	assert_succeeds(bash(client, "sleep 600 &"), "");
	assert_eventually(process_named(supervisor, "sleep"));

	g_autoptr(GArray) jailed = descendants_of(supervisor);

	assert_true(memory_holds(process_named(supervisor, "sleep"), scratch->home));
	if (geteuid() == 0)
		assert_true(memory_holds(child_of(supervisor, 0), scratch->home));
	else
		print_message("only root can search the worker's own memory\n");
	g_array_append_val(jailed, supervisor);
	for (size_t i = 0; i < jailed->len; i++)
		assert_false(memory_holds(g_array_index(jailed, pid_t, i), secret));
}

/* Memory comes first, since the second search takes the secret in. A decoy shows that it works. */
void assert_jail_lacks(Scratch *scratch, Client *client, const char *secret)
{
	if (IS_SANITIZED)
		print_message(
			"skipped: a search of memory, where ASan keeps a copy of the environment\n");
	else
		search_memory(scratch, client, secret);
	put_file(scratch, "decoy", secret);

	Result *found = bash(
		client,
		"env | grep -cFf decoy; grep -rlsFf decoy -D skip $PWD ~ /tmp /var /run /etc /.etc /dev/shm"
		" /proc/*/environ | sort -u; echo end");

	assert_true(g_str_has_prefix(found->text, format("0\n%s/decoy\nend", scratch->workspace)));
}
