/* Working out a jail's plan from the configuration. */
#pragma once

#include "toolworker/shared/plan.h"

/* `private_paths` are further paths that no jail may see. The plan borrows from `config`. */
Plan *plan_new(const Config *config, const char *workspace, const char *const *private_paths,
               GError **error);
void plan_free(Plan *plan);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Plan, plan_free)
