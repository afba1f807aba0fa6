/* Running a program in the jail as if it ran here. */
#pragma once

#include "agentctl/cli.h"
#include "common/json.h"

struct program {
	const char *const *argv;
	json_t *environment; /* variables to set beyond the jail's, by name; or null */
	bool quiet;          /* say nothing of what it did */
};

/* Always false unless the program exits with 0. The error is then of the domain ENDED_AS. */
bool program_run(const struct cli *cli, const struct program *program, GError **error);
