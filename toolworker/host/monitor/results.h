/* From the worker's reply to the client's result. Only what is checked here gets through. */
#pragma once

#include "policy/policy.h"
#include "toolworker/shared/outcome.h"

/* Whether the policy stopped the call: then the result is {outcome, rule, text}. */
bool result_is_objection(json_t *result);
/* Whether it is such an objection by a rule that exists, or the end of a call that ran. */
bool result_is_well_formed(json_t *result, const Policy *policy);

/* Takes over `meta`, and adds the outcome to it. `notes` follow the text. */
json_t *result_for_client(json_t *result, const GString *notes, json_t *meta);
