#include "common/keys.h"

const struct key toolworker_keys[] = {
	{ "jail.isolation", KEY_CHOICE, "namespaces", "namespaces|landlock" },
	{ "jail.read_only", KEY_FLAG, "false" },
	{ "jail.read", KEY_PATHS },
	{ "jail.write", KEY_PATHS },
	{ "jail.hide", KEY_LIST },
	{ "jail.env", KEY_LIST },
	{ "network.allow", KEY_LIST },
	{ "policy.file", KEY_PATH },
	{ "tools.dir", KEY_PATH },
	{ "tools.tasks_dir", KEY_PATH },
	{ "tools.program", KEY_PATH },
	{ 0 },
};
