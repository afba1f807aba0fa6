#pragma once

#include "toolworker/shared/settings.h"

G_NORETURN void lookup_main(const Settings *settings, int monitor);
