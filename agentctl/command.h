/* A command is one file in commands/, and one row of the table in main.c. */
#pragma once

#include "agentctl/cli.h"

/* The domain of errors whose code is a wait status, with which agentctl must end. The message may
 * be empty. */
#define ENDED_AS g_quark_from_static_string("agentctl-ended-as")

struct command {
	const char *name;
	const char *operands; /* for the help; null if it takes none */
	const char *summary;
	const GOptionEntry *flags; /* its own, if any */
	bool resumes;              /* it takes --continue and --resume */
	bool takes_program;        /* all words from its first operand on are operands */
	bool jailless; /* it runs no tool, so it works in folders that cannot be workspaces */
	/* It may return false and set no error, when its output has already said why. */
	bool (*run)(struct cli *cli, GError **error);
};

extern const struct command acp_command, ask_command, audit_command, call_command, changes_command,
	chat_command, diff_command, redo_command, undo_command, demo_command, doctor_command,
	exec_command, shell_command, hosts_command, mcp_command, policy_command, reset_home_command,
	sessions_command, status_command, stop_command, tools_command;

/* The flags of a command whose only one is --json. */
#define JSON_FLAG(variable, help) \
	((const GOptionEntry[]){ { "json", 0, 0, G_OPTION_ARG_NONE, variable, help }, { 0 } })
