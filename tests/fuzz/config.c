/* Any bytes as a configuration file. Once it has loaded, reading a key cannot fail. */
#include "common/config.h"

#include "policy/hosts.h"
#include "tests/fuzz/support/fuzz.h"

static void read_keys(const Config *config)
{
	for (const struct key *key = config_keys; key->name && !key->array; key++) {
		const void *field = (const char *)config + key->offset;

		if (key->kind == KEY_NUMBER)
			assert(*(const value_NUMBER *)field >= 0);
		else if (key->fallback && key->kind != KEY_FLAG)
			assert(*(const value_TEXT *)field);
		else if (key->kind == KEY_PATH && *(const value_PATH *)field)
			assert(g_path_is_absolute(*(const value_PATH *)field));
	}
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
	read_keys(config);
	hosts_check(config->network.allow, NULL);
	return 0;
}
