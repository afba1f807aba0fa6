/* Any bytes as a configuration file. Once it has loaded, reading a key cannot fail. */
#include "common/config.h"

#include "common/keys.h"
#include "policy/hosts.h"
#include "tests/fuzz/support/fuzz.h"

static void read_keys(const Config *config, const struct key *key)
{
	for (; key->name; key++)
		if (key->kind == KEY_NUMBER)
			assert(config_number(config, key->name) >= 0);
		else if (key->fallback)
			assert(config_text(config, key->name));
		else if (key->kind == KEY_PATH && config_text(config, key->name))
			assert(g_path_is_absolute(config_text(config, key->name)));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	auto_fd int file = memory_file(data, size);
	g_autofree char *path = descriptor_path(file);
	g_autoptr(GError) error = NULL;
	g_autoptr(Config) config = config_load(&(struct options){ path }, &error);

	if (!config) {
		assert(strstr(error->message, path));
		return 0;
	}
	read_keys(config, agentd_keys);
	read_keys(config, toolworker_keys);
	hosts_check(config_list(config, "network.allow"), NULL);
	return 0;
}
