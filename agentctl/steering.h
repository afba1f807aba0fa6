/* The user's words during a turn. Each message goes to the model at its next step; what cannot go,
 * such as a command, is kept for afterwards. */
#pragma once

#include "common/rpc.h"

typedef struct Steering Steering;

/* `taken` is called with each message, as the model gets it. */
Steering *steering_new(void (*taken)(void *context, const char *text), void *context);
void steering_free(Steering *steering);

/* Between these two, messages go to that session. Without them, all are kept. */
void steering_begin(Steering *steering, Rpc *agent, json_t *session);
void steering_end(Steering *steering);
void steering_say(Steering *steering, const char *text);

/* Acts on the keys that were typed; Esc counts as a first Ctrl-C. False if the terminal has gone.
 */
bool steering_read_keys(Steering *steering);
/* Appends rows for the live area. */
void steering_draw(const Steering *steering, GString *rows);

/* The oldest message that was kept, or null. */
char *steering_next_message(Steering *steering);
/* All those, and what was typed without Enter, as one text to edit. */
char *steering_take_all(Steering *steering);
