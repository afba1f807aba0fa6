#pragma once

#include "toolworker/shared/settings.h"

G_NORETURN void policy_checker_main(const Settings *settings, int monitor);
