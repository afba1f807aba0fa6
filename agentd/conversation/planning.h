/* Plan mode, in which the jail keeps the workspace read-only until the user accepts a plan; and the
 * task list, which ACP calls the plan. */
#pragma once

#include "agentd/conversation/conversation.h"

#define MODE_DEFAULT "default"
#define MODE_PLAN "plan"

/* As ACP's SessionModeState. */
json_t *planning_modes(const Conversation *conversation);
/* Tells the model of the mode, if it has changed. */
bool planning_inform(Conversation *conversation, GError **error);
/* In plan mode, asks whether the answer just given may be carried out, and if so leaves the mode.
 */
bool planning_seek_acceptance(Conversation *conversation);
/* Sends the client the task list. */
void planning_show_tasks(Conversation *conversation);
