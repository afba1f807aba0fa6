/* What the user asked for on the command line, apart from the command's own flags. */
#pragma once

#include "common/config.h"

#define SYSTEM_SOCKET "/run/agentd/agentd.sock"

/* The domain of errors that end agentctl with EXIT_USAGE. */
#define MISUSE g_quark_from_static_string("agentctl-misuse")
#define misuse(error, ...) (g_set_error(error, MISUSE, 0, __VA_ARGS__), failed())

struct cli {
	struct options options; /* for private daemons */
	Config *config;
	char *workspace;       /* absolute and resolved */
	char *workspace_named; /* --workspace as it was typed, or null */
	bool jailless;         /* the command runs no tool, so private daemons get no workspace */
	bool needs_jail;       /* it surely will, so a private toolworker may build one at once */
	char *socket;          /* null for private daemons */
	char *remote; /* the command that leads to the toolworker, if that is not private */
	gboolean yes;
	gboolean resume_latest;
	char *resume;    /* the start of a conversation's id */
	char **operands; /* the words after the command's name */

	/* As typed; cli_settle() folds these into the members above. */
	gboolean system, read_only;
	char *model;
	char **hosts, **host_ports, **published;
};

/* Adds --continue and --resume to `context`. */
void cli_offer_resuming(struct cli *cli, GOptionContext *context);
/* Adds the flags that every command takes to `context`, and parses. */
bool cli_parse(struct cli *cli, GOptionContext *context, int *argc, char ***argv, GError **error);
/* Checks that the flags agree, and loads the configuration. */
bool cli_settle(struct cli *cli, GError **error);
/* Adds a -o for the private daemons. */
void cli_override(struct cli *cli, const char *key, const char *value);
void cli_clear(struct cli *cli);

#define auto_cli __attribute__((cleanup(cli_clear)))
