/* Running agentctl in a Scratch, as a user would. */
#pragma once

#include "tests/support/scratch.h"

#define AGENTCTL(...) WORDS(PROGRAM("agentctl"), __VA_ARGS__)
#define agentctl(scratch, ...) run_program(scratch, AGENTCTL(__VA_ARGS__))

/* Asserts the status, and returns the run. */
#define assert_exits(run, status) check_status(run, status, __FILE__, __LINE__)
struct run check_status(struct run run, int status, const char *file, int line);

/* Adds key-file text to the user's configuration. */
void add_configuration(Scratch *scratch, const char *text);

/* Makes the model a script of these replies. They are JSON, with ' for ". */
#define script_model(scratch, ...) set_model_script(scratch, WORDS(__VA_ARGS__))
void set_model_script(Scratch *scratch, const char *const *replies);
#define SAYS(text) "{'text':'" text "'}"
#define CALLS(tool, arguments) "{'calls':[{'name':'" tool "','arguments':{" arguments "}}]}"
#define RUNS(command) CALLS("bash", "'command':'" command "'")

/* An array of the JSON values on the lines of `text`. */
json_t *json_lines(const char *text);

/* How many live processes have `word` in their command line. */
int count_processes(const char *word);
