#include "agentd/conversation/store.h"

#include <fcntl.h>

#include "common/database.h"
#include "common/files.h"
#include "common/log.h"
#include "common/scope.h"
#include "common/text.h"

#define FORMAT_VERSION 1

enum {
	PAGE_SIZE = 500,
};

static const char schema[] =
	"CREATE TABLE IF NOT EXISTS conversations ("
	"  number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE,"
	"  owner INTEGER NOT NULL, cwd TEXT NOT NULL, workspace TEXT NOT NULL, title TEXT) STRICT;"
	"CREATE TABLE IF NOT EXISTS entries ("
	"  number INTEGER PRIMARY KEY,"
	"  conversation INTEGER NOT NULL REFERENCES conversations ON DELETE CASCADE,"
	"  time TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ')), entry TEXT NOT NULL) STRICT;"
	"CREATE INDEX IF NOT EXISTS entries_by_conversation ON entries (conversation);"
	"PRAGMA user_version = " G_STRINGIFY(FORMAT_VERSION) ";";

struct Store {
	GMutex mutex;
	Database *db;
	char *path, *locks_path;
	Ledger *ledger;
};

struct Record {
	Store *store;
	int64_t number;
	char *workspace;
	int lock;
};

static bool set_up(Store *store, GError **error)
{
	Database *db = store->db = database_open(store->path, error);

	if (!db)
		return false;

	int version = database_version(db, FORMAT_VERSION);

	if (version > FORMAT_VERSION)
		return failure(error,
		               "%s has format %d, and this agentd knows only up to %d; use a newer "
		               "agentd, or another --state-dir",
		               store->path, version, FORMAT_VERSION);
	database_use_wal(db);
	database_run(db, "PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON;"
	                 "PRAGMA secure_delete = ON");
	if (version == 0) {
		database_run(db, "BEGIN IMMEDIATE");
		database_run(db, schema);
		database_run(db, "COMMIT");
	}
	return database_check(db, error);
}

Store *store_open(const char *folder, GError **error)
{
	g_autoptr(Store) store = g_new0(Store, 1);

	g_mutex_init(&store->mutex);
	store->path = g_build_filename(folder, "store.db", NULL);
	store->locks_path = g_build_filename(folder, "locks", NULL);
	store->ledger = ledger_new(folder);
	return set_up(store, error) ? g_steal_pointer(&store) : NULL;
}

void store_close(Store *store)
{
	g_clear_pointer(&store->db, database_close);
	ledger_free(store->ledger);
	g_mutex_clear(&store->mutex);
	g_free(store->path);
	g_free(store->locks_path);
	g_free(store);
}

Ledger *store_ledger(const Store *store)
{
	return store->ledger;
}

/* Locks one byte of an empty file, which the kernel lets go of however its holder ends. */
static Record *claim(Store *store, int64_t number, const char *workspace, GError **error)
{
	g_autoptr(Record) record = g_new(Record, 1);
	struct flock byte = { .l_type = F_WRLCK, .l_start = number, .l_len = 1 };

	*record = (Record){ store, number, g_strdup(workspace),
		            open(store->locks_path, O_RDWR | O_CREAT | O_CLOEXEC, 0600) };
	if (record->lock >= 0 && fcntl(record->lock, F_OFD_SETLK, &byte) == 0)
		return g_steal_pointer(&record);
	if (errno == EAGAIN)
		set_failure(error, EBUSY, "that conversation is open in another client");
	else
		failure_errno(error, "cannot lock %s", store->locks_path);
	return NULL;
}

Record *record_create(Store *store, const char *id, uid_t owner, const char *cwd,
                      const char *workspace, GError **error)
{
	hold_lock(&store->mutex);

	execute(store->db,
	        "INSERT INTO conversations (owner, id, cwd, workspace) VALUES (?, ?, ?, ?)",
	        NUMBER(owner), TEXT(id), TEXT(cwd), TEXT(workspace));
	if (!database_check(store->db, error))
		return NULL;
	return claim(store, database_last_id(store->db), workspace, error);
}

Record *record_open(Store *store, const char *id, uid_t owner, GError **error)
{
	hold_lock(&store->mutex);
	g_autoptr(Rows) row = query(
		store->db, "SELECT number, workspace FROM conversations WHERE owner = ? AND id = ?",
		NUMBER(owner), TEXT(id));

	if (next_row(store->db, row))
		return claim(store, column_number(row, 0), column_text(row, 1), error);
	if (database_check(store->db, error))
		set_failure(error, ENOENT, "you have no conversation %.80s", id);
	return NULL;
}

void record_close(Record *record)
{
	release_fd(&record->lock);
	g_free(record->workspace);
	g_free(record);
}

Ledger *record_ledger(const Record *record)
{
	return record->store->ledger;
}

const char *record_workspace(const Record *record)
{
	return record->workspace;
}

json_t *record_read(Record *record, GError **error)
{
	Database *db = record->store->db;
	hold_lock(&record->store->mutex);
	g_autoptr(Rows) rows =
		query(db, "SELECT entry FROM entries WHERE conversation = ? ORDER BY number",
	              NUMBER(record->number));
	json_auto_t *entries = json_array();

	while (next_row(db, rows))
		if (json_array_append_new(entries,
		                          json_loads(column_text(rows, 0), JSON_ALLOW_NUL, NULL))) {
			failure(error, "%s holds an entry that is not JSON", record->store->path);
			return NULL;
		}
	return database_check(db, error) ? json_incref(entries) : NULL;
}

bool record_append(Record *record, const json_t *entry, GError **error)
{
	Database *db = record->store->db;
	g_autoptr(GString) text = g_string_new(NULL);

	json_append(text, entry);

	hold_lock(&record->store->mutex);

	execute(db, "INSERT INTO entries (conversation, entry) VALUES (?, ?)",
	        NUMBER(record->number), TEXT(text->str));
	return database_check(db, error);
}

bool record_entitle(Record *record, const char *title, GError **error)
{
	Database *db = record->store->db;
	hold_lock(&record->store->mutex);

	execute(db, "UPDATE conversations SET title = ?2 WHERE number = ?1 AND title IS NULL",
	        NUMBER(record->number), TEXT(title));
	return database_check(db, error);
}

/* secure_delete leaves the old pages in the log. Failing this, the last close clears it. */
static void clear_log(Database *db)
{
	database_run(db, "PRAGMA wal_checkpoint(TRUNCATE)");
	database_check(db, NULL);
}

bool record_delete(Record *record, GError **error)
{
	Database *db = record->store->db;
	hold_lock(&record->store->mutex);

	execute(db, "DELETE FROM conversations WHERE number = ?", NUMBER(record->number));
	if (!database_check(db, error))
		return false;
	clear_log(db);
	return true;
}

/* The first after that number whose last entry is too old; 0 if there is none. */
static int64_t next_expired(Store *store, int64_t after, int64_t keep_days)
{
	return query_number(
		store->db,
		"SELECT number FROM conversations c WHERE number > ?1 AND julianday() - ?2 >"
		"  (SELECT julianday(time) FROM entries WHERE conversation = c.number"
		"    ORDER BY number DESC LIMIT 1) ORDER BY number LIMIT 1",
		NUMBER(after), NUMBER(keep_days));
}

bool store_prune(Store *store, int64_t keep_days, GError **error)
{
	hold_lock(&store->mutex);
	unsigned count = 0;

	for (int64_t number = 0; (number = next_expired(store, number, keep_days));) {
		g_autoptr(Record) record = claim(store, number, "", NULL);

		/* Again, since another process may have added to it before the claim. */
		if (!record || next_expired(store, number - 1, keep_days) != number)
			continue;
		execute(store->db, "DELETE FROM conversations WHERE number = ?", NUMBER(number));
		if (!database_check(store->db, error))
			return false;
		count++;
	}
	if (!database_check(store->db, error))
		return false;
	if (count > 0) {
		clear_log(store->db);
		log_event(EVENT_PRUNED, "deleted %u conversation%s, by agent.keep_days=%" PRId64,
		          count, plural(count), keep_days);
	}
	return ledger_prune(store->ledger, keep_days, error);
}

json_t *store_list(Store *store, uid_t owner, const char *cwd, const char *cursor, GError **error)
{
	g_autofree char *resolved = cwd ? path_resolve(cwd) : NULL;
	hold_lock(&store->mutex);
	g_autoptr(Rows) rows = query(
		store->db,
		"SELECT id, cwd, title, time, last.number FROM conversations c JOIN entries last"
		"  ON last.number = (SELECT max(number) FROM entries WHERE conversation = c.number)"
		"  WHERE owner = ?1 AND title NOT NULL AND (?2 IS NULL OR cwd = ?2 OR workspace = ?3)"
		"  AND (?4 IS NULL OR last.number <= CAST(?4 AS INTEGER)) ORDER BY last.number DESC",
		NUMBER(owner), TEXT(cwd), TEXT(resolved), TEXT(cursor));
	json_auto_t *page = json_array();
	bool more;

	while ((more = next_row(store->db, rows)) && json_array_size(page) < PAGE_SIZE)
		json_array_append_new(
			page, json_pack("{s:s, s:s, s:s, s:s}", "sessionId", column_text(rows, 0),
		                        "cwd", column_text(rows, 1), "title", column_text(rows, 2),
		                        "updatedAt", column_text(rows, 3)));
	if (!database_check(store->db, error))
		return NULL;
	return json_pack("{s:O, s:s*}", "sessions", page, "nextCursor",
	                 more ? column_text(rows, 4) : NULL);
}
