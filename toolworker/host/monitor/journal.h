/* A copy of each record for systemd's journal, which the service cannot rewrite. */
#pragma once

#include <sys/socket.h>

#include "common/log.h"
#include "toolworker/shared/audit/seal.h"

/* Notes a new connection. That opens libsystemd's socket, which a confined process could not. */
void journal_connection(const struct ucred *peer);
/* Each member becomes a field, AGENTD_TOOL and so on. `log` is the folder that holds the chain. */
void journal_record(const char *log, const json_t *record, const struct chain_link *before,
                    const struct chain_link *link);
