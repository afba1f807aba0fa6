#pragma once

#include "toolworker/shared/settings.h"

G_NORETURN void log_reader_main(const Settings *settings, int monitor);
