/* Typing to a job that has a terminal: what the policy makes of it, and waiting for the reply. */
#pragma once

#include "policy/policy.h"
#include "toolworker/jailed/worker/jobs.h"

extern const struct tool job_input_tool;

/* The ruling on typing `text`. It is read as a command if it ends a line, and a shell will get it.
 */
struct ruling typing_judge(const Policy *policy, const struct job *job, const char *text,
                           struct place place);
/* Hands the text to the job's runner, and waits up to `seconds` for the next prompt. */
bool typing_send(struct job *job, const char *text, double seconds, GError **error);
/* For the job's runner, at SIGUSR1: appends what was handed over. */
void typing_take(struct job *job, GString *keys);
/* For it too: notes a piece of output, and takes the terminal's carriage returns out. */
void typing_follow(struct job *job, GString *piece);
/* Whether its output has passed `lines` line feeds, and has then come to rest inside a line. */
bool typing_sees_prompt(const struct job *job, int64_t lines, int64_t since);
