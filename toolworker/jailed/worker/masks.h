/* The worker's side of the masks. Only the supervisor can mount, so it is sent their paths. */
#pragma once

#include "toolworker/shared/jail.h"

/* Starts jail->masks with those of the plan. */
void masks_init(struct jail *jail);
const struct mask *mask_at(const struct jail *jail, const char *path);

/* `text` is for a stand-in, and otherwise null. */
bool mask_place(const struct jail *jail, const char *path, enum mask_kind kind, const GString *text,
                GError **error);
/* Whether the file beneath a stand-in holds just this text, and so is now to be seen. */
bool mask_guess(const struct jail *jail, const char *path, const GString *text);
void mask_remember(const struct jail *jail, const char *path);
/* Whether the supervisor answers 1. */
bool mask_ask(const struct jail *jail, enum mask_request request, const char *path);
/* So that the jail finds what the user has fetched since it last looked. */
void caches_refresh(const struct jail *jail);

/* Before each call: has any that are missing put back. */
bool masks_ensure(const struct jail *jail, GError **error);
