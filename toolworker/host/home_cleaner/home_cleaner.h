#pragma once

#include "toolworker/shared/settings.h"

G_NORETURN void home_cleaner_main(const Settings *settings, int monitor);
