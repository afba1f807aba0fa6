/* Conversations on disk. Any thread may use a Store, and several processes may share its folder. */
#pragma once

#include <sys/types.h>

#include "agentd/conversation/ledger.h"
#include "common/error.h"
#include "common/json.h"

typedef struct Store Store;

/* A store of a newer format is refused, and left as it was. */
Store *store_open(const char *folder, GError **error);
void store_close(Store *store);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Store, store_close)

Ledger *store_ledger(const Store *store);
/* Deletes what was last added to over that many days ago, unless it is open, and logs that. */
bool store_prune(Store *store, int64_t keep_days, GError **error);

/* A stored conversation. While one Record of it is open, no thread or process can open another. */
typedef struct Record Record;

Record *record_create(Store *store, const char *id, uid_t owner, const char *cwd,
                      const char *workspace, GError **error);
/* The error's code is ENOENT if this user has no such conversation, and EBUSY if it is open. */
Record *record_open(Store *store, const char *id, uid_t owner, GError **error);
void record_close(Record *record);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Record, record_close)

Ledger *record_ledger(const Record *record);
const char *record_workspace(const Record *record);
/* All entries, oldest first. */
json_t *record_read(Record *record, GError **error);
bool record_append(Record *record, const json_t *entry, GError **error);
/* Only the first title counts. */
bool record_entitle(Record *record, const char *title, GError **error);
bool record_delete(Record *record, GError **error);

/* A page of the user's conversations that have a title, latest first, as ACP lists them. `cwd` and
 * `cursor` may be null. */
json_t *store_list(Store *store, uid_t owner, const char *cwd, const char *cursor, GError **error);
