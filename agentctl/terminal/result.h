/* How a tool call looks once it has ended. */
#pragma once

#include "agentctl/terminal/styled.h"
#include "common/json.h"

struct ended_call {
	const char *title;    /* the tool's name, then the call's subject */
	bool is_command;      /* so its output is of interest even if it went well */
	bool in_full;         /* the user ran it, to see all its output */
	bool declined;        /* by the user, who has just read why it was asked about */
	const char *took;     /* null if unknown */
	const json_t *result; /* the event */
};

/* Appends a row with the outcome, then the gist of an error or of the output, and any diffs. */
void result_render(GString *rows, const struct ended_call *call, int columns);
