/* What tools see in place of a .env file, chosen so that programs start and git finds nothing
 * amiss. */
#pragma once

#include "toolworker/shared/jail.h"

enum stand_in {
	STAND_IN_NONE, /* the file is as committed, as its example or as a tool wrote it, and so is
	                  no secret */
	STAND_IN_COMMITTED, /* the committed text */
	STAND_IN_COMMENT,
};

/* Whether a file that is not hidden now will be, in a later jail. It runs git. */
bool stand_in_is_needed(const Plan *plan, const char *path);

/* For a file that a tool wrote: later jails show it, for as long as it holds this text. */
void stand_in_forgo(const struct jail *jail, const char *path);

/* First hide every secret with this... */
bool stand_in_place(const struct jail *jail, const char *path, GError **error);
/* ...and only then call this for each, since it runs git. */
enum stand_in stand_in_refine(const struct jail *jail, const char *path);
