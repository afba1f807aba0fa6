/* The frame of a process that only answers its monitor's requests. */
#pragma once

#include "common/rpc.h"
#include "policy/kernel/confine.h"
#include "toolworker/shared/settings.h"

/* The owner that each method is given. */
struct responder {
	const Settings *settings;
	sd_event *loop;
	Rpc *monitor;
};

/* Confines this process, and serves the socket until it closes. */
G_NORETURN void responder_main(const Settings *settings, int socket,
                               const struct confinement *confinement,
                               const struct rpc_method *methods);
