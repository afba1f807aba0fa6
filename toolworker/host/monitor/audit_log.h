/* Writing the audit log. Every monitor that shares a state folder appends to the one chain. */
#pragma once

#include "common/config.h"
#include "common/json.h"

typedef struct AuditLog AuditLog;

/* Makes the folder if need be. Call it before confinement. Until the log is closed, readers
 * see that the connection is open. */
AuditLog *audit_open(const char *folder, const Config *config, const char *connection,
                     GError **error);
void audit_close(AuditLog *log);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(AuditLog, audit_close)

/* The members that open every record: the version, the time, the event and the host. */
json_t *audit_record_new(const char *event);
/* Once this is true the record is with the kernel, and with audit.sync, on the disk. */
bool audit_write(AuditLog *log, const json_t *record, GError **error);
/* Fails if a record could not be written now. It writes none. */
bool audit_check(AuditLog *log, GError **error);
/* Of the disk that holds it. */
int64_t audit_free_bytes(const AuditLog *log);
