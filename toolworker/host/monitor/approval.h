/* The words about a call that the policy stops. The worker only names the rule: what a person is
 * shown, and what then runs, is the monitor's own copy of the arguments. */
#pragma once

#include "common/json.h"
#include "policy/policy.h"

/* What a person is asked. */
char *approval_question(const Policy *policy, const char *rule, const char *tool,
                        json_t *arguments);

/* Results for the model. `matched` may be null, and `why` empty. */
json_t *approval_declined(const Policy *policy, const char *rule);
json_t *approval_refused(const Policy *policy, const char *rule, const char *matched,
                         const char *why);
