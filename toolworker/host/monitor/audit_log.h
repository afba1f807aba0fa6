/* Writing the audit log. Every monitor that shares a state folder appends to the one chain. */
#pragma once

#include "common/config.h"
#include "common/json.h"

typedef struct AuditLog AuditLog;

/* Makes the folder if need be. Call it before confinement. */
AuditLog *audit_open(const char *folder, const Config *config, GError **error);
void audit_close(AuditLog *log);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(AuditLog, audit_close)

/* The members that open every record: the version, the time and the event. */
json_t *audit_record_new(const char *event);
/* Once this is true the record is with the kernel, and with audit.sync, on the disk. */
bool audit_write(AuditLog *log, const json_t *record, GError **error);
