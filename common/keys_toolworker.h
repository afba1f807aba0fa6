/* toolworker's configuration keys: section, name, kind, default, and any choices. */
#pragma once

#define ACCESS_KEYS(KEY) \
	KEY(access, users, LIST, NULL) \
	KEY(access, groups, LIST, NULL) \
	KEY(access, auditors, TEXT, NULL) \
	KEY(access, agentd_user, TEXT, NULL) \
	KEY(access, max_connections, NUMBER, "512")

#define AUDIT_KEYS(KEY) \
	KEY(audit, journal, FLAG, "false") \
	KEY(audit, stderr, FLAG, "false") \
	KEY(audit, sync, FLAG, "false") \
	KEY(audit, keep_days, NUMBER, "0") \
	KEY(audit, rotate_size, NUMBER, "64M")

#define CREDENTIAL_KEYS(KEY) \
	KEY(credential, hosts, LIST, NULL) \
	KEY(credential, variable, TEXT, NULL) \
	KEY(credential, file, PATH, NULL) \
	KEY(credential, command, TEXT, NULL) \
	KEY(credential, methods, LIST, NULL) \
	KEY(credential, paths, LIST, NULL) \
	KEY(credential, headers, LIST, \
	    "Authorization;X-Api-Key;Api-Key;X-Goog-Api-Key;Private-Token")

#define JAIL_KEYS(KEY) \
	KEY(jail, isolation, CHOICE, "namespaces", "namespaces|landlock") \
	KEY(jail, read_only, FLAG, "false") \
	KEY(jail, read, PATHS, NULL) \
	KEY(jail, write, PATHS, NULL) \
	KEY(jail, hide, LIST, NULL) \
	KEY(jail, show, LIST, NULL) \
	KEY(jail, home, CHOICE, "keep", "keep|fresh") \
	KEY(jail, home_name, TEXT, NULL) \
	KEY(jail, env, LIST, NULL) \
	KEY(jail, max_memory, NUMBER, "0") \
	KEY(jail, max_processes, NUMBER, "2048") \
	KEY(jail, max_open_files, NUMBER, "16384") \
	KEY(jail, scratch_size, NUMBER, "4G")

#define MCP_KEYS(KEY) \
	KEY(mcp, command, TEXT, NULL) \
	KEY(mcp, env, LIST, NULL) \
	KEY(mcp, start_timeout, NUMBER, "30")

#define NETWORK_KEYS(KEY) \
	KEY(network, allow, LIST, NULL) \
	KEY(network, ask, CHOICE, "auto", "auto|true|false") \
	KEY(network, host_ports, LIST, NULL) \
	KEY(network, publish, LIST, NULL) \
	KEY(network, ssh_agent, CHOICE, "off", "off|ask|allow") \
	KEY(network, upstream, TEXT, NULL)

#define POLICY_KEYS(KEY) KEY(policy, file, PATH, NULL)

#define TOOLS_KEYS(KEY) \
	KEY(tools, dir, PATH, NULL) \
	KEY(tools, tasks_dir, PATH, NULL) \
	KEY(tools, program, PATH, NULL) \
	KEY(tools, timeout, NUMBER, "120")

#define UNDO_KEYS(KEY) \
	KEY(undo, enabled, FLAG, "true") \
	KEY(undo, keep_days, NUMBER, "14") \
	KEY(undo, max_file_size, NUMBER, "1G") \
	KEY(undo, max_files, NUMBER, "250000") \
	KEY(undo, max_size, NUMBER, "4G")

#define TOOLWORKER_SECTIONS(SECTION) \
	SECTION(access, ACCESS_KEYS) \
	SECTION(audit, AUDIT_KEYS) \
	SECTION(jail, JAIL_KEYS) \
	SECTION(network, NETWORK_KEYS) \
	SECTION(policy, POLICY_KEYS) \
	SECTION(tools, TOOLS_KEYS) \
	SECTION(undo, UNDO_KEYS)

/* There may be many of each, as [SECTION NAME]. */
#define NAMED_SECTIONS(SECTION) \
	SECTION(credential, CREDENTIAL_KEYS) \
	SECTION(mcp, MCP_KEYS)
