#include "agentd/conversation/store.h"

#include <fcntl.h>
#include <sqlite3.h>

#include "common/files.h"
#include "common/scope.h"

#define FORMAT_VERSION 1

enum {
	PATIENCE_MS = 10 * 1000, /* with another process that is writing */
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
	sqlite3 *db;
	char *path, *locks_path;
	sqlite3_stmt *append; /* the one statement that every step runs */
};

struct Record {
	Store *store;
	int64_t number;
	char *workspace;
	int lock;
};

G_DEFINE_AUTOPTR_CLEANUP_FUNC(sqlite3_stmt, sqlite3_finalize)

static bool trouble(const Store *store, GError **error)
{
	return failure(error, "cannot use %s: %s", store->path, sqlite3_errmsg(store->db));
}

static bool execute(Store *store, const char *sql, GError **error)
{
	return sqlite3_exec(store->db, sql, NULL, NULL, NULL) == SQLITE_OK || trouble(store, error);
}

struct texts {
	const char *each[3];
};

#define TEXTS(...) (&(const struct texts){ { __VA_ARGS__ } })

/* Binds ?1 to `number`, and the parameters after it to `texts`. One left out is NULL. */
static sqlite3_stmt *prepare(Store *store, const char *sql, int64_t number,
                             const struct texts *texts, GError **error)
{
	sqlite3_stmt *statement = NULL;

	if (sqlite3_prepare_v2(store->db, sql, -1, &statement, NULL) != SQLITE_OK) {
		trouble(store, error);
		return NULL;
	}
	sqlite3_bind_int64(statement, 1, number);
	for (int i = 0; texts && i < (int)G_N_ELEMENTS(texts->each); i++)
		if (texts->each[i])
			sqlite3_bind_text(statement, i + 2, texts->each[i], -1, SQLITE_STATIC);
	return statement;
}

static bool change(Store *store, const char *sql, int64_t number, const struct texts *texts,
                   GError **error)
{
	g_autoptr(sqlite3_stmt) statement = prepare(store, sql, number, texts, error);

	return statement && (sqlite3_step(statement) == SQLITE_DONE || trouble(store, error));
}

static const char *column(sqlite3_stmt *row, int i)
{
	return (const char *)sqlite3_column_text(row, i);
}

static bool read_version(Store *store, int *version, GError **error)
{
	g_autoptr(sqlite3_stmt) query = prepare(store, "PRAGMA user_version", 0, NULL, error);

	if (!query)
		return false;
	if (sqlite3_step(query) != SQLITE_ROW)
		return trouble(store, error);
	*version = sqlite3_column_int(query, 0);
	return true;
}

/* When two processes do this at once, SQLite fails one of them without waiting. */
static bool use_write_ahead_log(Store *store, GError **error)
{
	for (int waited_ms = 0; !execute(store, "PRAGMA journal_mode = WAL", NULL);
	     waited_ms += 10) {
		if (sqlite3_errcode(store->db) != SQLITE_BUSY || waited_ms > PATIENCE_MS)
			return trouble(store, error);
		g_usleep(10 * 1000);
	}
	return true;
}

/* With these settings a write survives the death of this process, and waits for no disk. */
static bool set_up(Store *store, GError **error)
{
	int version = 0;

	if (sqlite3_open(store->path, &store->db) != SQLITE_OK)
		return trouble(store, error);
	sqlite3_busy_timeout(store->db, PATIENCE_MS);
	if (!read_version(store, &version, error))
		return false;
	if (version > FORMAT_VERSION) {
		sqlite3_db_config(store->db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
		return failure(error,
		               "%s has format %d, and this agentd knows only up to %d; use a newer "
		               "agentd, or another --state-dir",
		               store->path, version, FORMAT_VERSION);
	}
	if (!use_write_ahead_log(store, error) ||
	    !execute(store,
	             "PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON;"
	             "PRAGMA temp_store = MEMORY; PRAGMA secure_delete = ON",
	             error))
		return false;
	if (version == 0 && !(execute(store, "BEGIN IMMEDIATE", error) &&
	                      execute(store, schema, error) && execute(store, "COMMIT", error)))
		return false;
	store->append = prepare(store, "INSERT INTO entries (conversation, entry) VALUES (?1, ?2)",
	                        0, NULL, error);
	return store->append;
}

Store *store_open(const char *folder, GError **error)
{
	g_autoptr(Store) store = g_new0(Store, 1);

	g_mutex_init(&store->mutex);
	store->path = g_build_filename(folder, "store.db", NULL);
	store->locks_path = g_build_filename(folder, "locks", NULL);
	return set_up(store, error) ? g_steal_pointer(&store) : NULL;
}

void store_close(Store *store)
{
	sqlite3_finalize(store->append);
	sqlite3_close(store->db);
	g_mutex_clear(&store->mutex);
	g_free(store->path);
	g_free(store->locks_path);
	g_free(store);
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

	if (!change(store,
	            "INSERT INTO conversations (owner, id, cwd, workspace) VALUES (?1, ?2, ?3, ?4)",
	            owner, TEXTS(id, cwd, workspace), error))
		return NULL;
	return claim(store, sqlite3_last_insert_rowid(store->db), workspace, error);
}

Record *record_open(Store *store, const char *id, uid_t owner, GError **error)
{
	hold_lock(&store->mutex);
	g_autoptr(sqlite3_stmt) query = prepare(
		store, "SELECT number, workspace FROM conversations WHERE owner = ?1 AND id = ?2",
		owner, TEXTS(id), error);

	if (!query)
		return NULL;

	int r = sqlite3_step(query);

	if (r == SQLITE_ROW)
		return claim(store, sqlite3_column_int64(query, 0), column(query, 1), error);
	if (r == SQLITE_DONE)
		set_failure(error, ENOENT, "you have no conversation %.80s", id);
	else
		trouble(store, error);
	return NULL;
}

void record_close(Record *record)
{
	release_fd(&record->lock);
	g_free(record->workspace);
	g_free(record);
}

const char *record_workspace(const Record *record)
{
	return record->workspace;
}

json_t *record_read(Record *record, GError **error)
{
	hold_lock(&record->store->mutex);
	g_autoptr(sqlite3_stmt) query = prepare(
		record->store, "SELECT entry FROM entries WHERE conversation = ?1 ORDER BY number",
		record->number, NULL, error);
	json_auto_t *entries = json_array();
	int r;

	if (!query)
		return NULL;
	while ((r = sqlite3_step(query)) == SQLITE_ROW)
		if (json_array_append_new(entries,
		                          json_loads(column(query, 0), JSON_ALLOW_NUL, NULL))) {
			failure(error, "%s holds an entry that is not JSON", record->store->path);
			return NULL;
		}
	return r == SQLITE_DONE || trouble(record->store, error) ? json_incref(entries) : NULL;
}

bool record_append(Record *record, const json_t *entry, GError **error)
{
	Store *store = record->store;
	g_autoptr(GString) text = g_string_new(NULL);

	json_append(text, entry);

	hold_lock(&store->mutex);

	sqlite3_bind_int64(store->append, 1, record->number);
	sqlite3_bind_text(store->append, 2, text->str, text->len, SQLITE_STATIC);

	bool stored = sqlite3_step(store->append) == SQLITE_DONE || trouble(store, error);

	sqlite3_reset(store->append);
	sqlite3_clear_bindings(store->append);
	return stored;
}

bool record_entitle(Record *record, const char *title, GError **error)
{
	hold_lock(&record->store->mutex);

	return change(record->store,
	              "UPDATE conversations SET title = ?2 WHERE number = ?1 AND title IS NULL",
	              record->number, TEXTS(title), error);
}

bool record_delete(Record *record, GError **error)
{
	hold_lock(&record->store->mutex);

	if (!change(record->store, "DELETE FROM conversations WHERE number = ?1", record->number,
	            NULL, error))
		return false;
	/* secure_delete leaves the old pages in the log. Failing this, the last close clears it. */
	execute(record->store, "PRAGMA wal_checkpoint(TRUNCATE)", NULL);
	return true;
}

json_t *store_list(Store *store, uid_t owner, const char *cwd, const char *cursor, GError **error)
{
	g_autofree char *resolved = cwd ? path_resolve(cwd) : NULL;
	hold_lock(&store->mutex);
	g_autoptr(sqlite3_stmt) query = prepare(
		store,
		"SELECT id, cwd, title, time, last.number FROM conversations c JOIN entries last"
		"  ON last.number = (SELECT max(number) FROM entries WHERE conversation = c.number)"
		"  WHERE owner = ?1 AND title NOT NULL AND (?2 IS NULL OR cwd = ?2 OR workspace = ?3)"
		"  AND (?4 IS NULL OR last.number <= CAST(?4 AS INTEGER)) ORDER BY last.number DESC",
		owner, TEXTS(cwd, resolved, cursor), error);
	json_auto_t *page = json_array();
	int r;

	if (!query)
		return NULL;
	while ((r = sqlite3_step(query)) == SQLITE_ROW && json_array_size(page) < PAGE_SIZE)
		json_array_append_new(page,
		                      json_pack("{s:s, s:s, s:s, s:s}", "sessionId",
		                                column(query, 0), "cwd", column(query, 1), "title",
		                                column(query, 2), "updatedAt", column(query, 3)));
	if (r == SQLITE_ROW || r == SQLITE_DONE)
		return json_pack("{s:O, s:s*}", "sessions", page, "nextCursor",
		                 r == SQLITE_ROW ? column(query, 4) : NULL);
	trouble(store, error);
	return NULL;
}
