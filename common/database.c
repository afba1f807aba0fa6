#include "common/database.h"

#include <fcntl.h>

#include "common/scope.h"

enum {
	PATIENCE_MS = 10 * 1000, /* with another process that is writing */
	RETRY_MS = 10,
	PROGRESS_STEPS = 1000,
};

struct Database {
	char *path;
	sqlite3 *handle;
	GHashTable *statements; /* by the address of their SQL */
	GError *failure;
	void (*give_up)(const char *why);
};

static bool check(Database *db, bool succeeded)
{
	if (!succeeded && !db->failure)
		failure(&db->failure, "cannot use %s: %s", db->path, sqlite3_errmsg(db->handle));
	if (!succeeded && db->give_up)
		db->give_up(db->failure->message);
	return succeeded;
}

bool database_check(Database *db, GError **error)
{
	if (!db->failure)
		return true;
	g_propagate_error(error, g_steal_pointer(&db->failure));
	return false;
}

void database_on_failure(Database *db, void (*give_up)(const char *why))
{
	db->give_up = give_up;
}

void database_abandon(Database *db)
{
	for (Rows *rows = NULL; (rows = sqlite3_next_stmt(db->handle, rows));)
		sqlite3_reset(rows);
	sqlite3_exec(db->handle, "ROLLBACK", NULL, NULL, NULL);
	sqlite3_exec(db->handle, "PRAGMA wal_checkpoint(TRUNCATE)", NULL, NULL, NULL);
}

void database_on_progress(Database *db, int (*progress)(void *data), void *data)
{
	sqlite3_progress_handler(db->handle, PROGRESS_STEPS, progress, data);
}

static void finalize(void *statement)
{
	sqlite3_finalize(statement);
}

/* SQLite would make it readable to all. One that exists is not opened here, since closing it would
 * drop the locks that this process holds on it. */
static bool make_private_file(const char *path, GError **error)
{
	auto_fd int fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	return fd >= 0 || errno == EEXIST || failure_errno(error, "cannot use %s", path);
}

Database *database_open(const char *path, GError **error)
{
	g_autoptr(Database) db = g_new(Database, 1);

	*db = (Database){ .path = g_strdup(path),
		          .statements = g_hash_table_new_full(NULL, NULL, NULL, finalize) };
	if (!make_private_file(path, error))
		return NULL;
	if (check(db,
	          sqlite3_open_v2(path, &db->handle, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX,
	                          NULL) == SQLITE_OK))
		sqlite3_busy_timeout(db->handle, PATIENCE_MS);
	return database_check(db, error) ? g_steal_pointer(&db) : NULL;
}

void database_close(Database *db)
{
	g_hash_table_unref(db->statements);
	sqlite3_close(db->handle);
	g_clear_error(&db->failure);
	g_free(db->path);
	g_free(db);
}

int database_version(Database *db, int newest)
{
	int version = query_number(db, "PRAGMA user_version");

	if (version > newest)
		sqlite3_db_config(db->handle, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
	return version;
}

/* When two processes do this at once, SQLite fails one of them without waiting. */
void database_use_wal(Database *db)
{
	int status, waited_ms = 0;

	while ((status = sqlite3_exec(db->handle, "PRAGMA journal_mode = WAL", NULL, NULL, NULL)) ==
	               SQLITE_BUSY &&
	       (waited_ms += RETRY_MS) < PATIENCE_MS)
		g_usleep(RETRY_MS * 1000);
	if (check(db, status == SQLITE_OK))
		database_run(db, "PRAGMA temp_store = MEMORY");
}

void database_run(Database *db, const char *sql)
{
	if (!db->failure)
		check(db, sqlite3_exec(db->handle, sql, NULL, NULL, NULL) == SQLITE_OK);
}

static int bind_parameter(Rows *rows, int index, const struct parameter *parameter)
{
	if (parameter->type == NUMBER_PARAMETER)
		return sqlite3_bind_int64(rows, index, parameter->number);
	if (parameter->type == TEXT_PARAMETER)
		return sqlite3_bind_text(rows, index, parameter->bytes, -1, SQLITE_TRANSIENT);
	return sqlite3_bind_blob64(rows, index, parameter->bytes, parameter->number, SQLITE_STATIC);
}

Rows *database_query(Database *db, const char *sql, const struct parameter *parameters)
{
	Rows *rows = g_hash_table_lookup(db->statements, sql);

	if (!rows && check(db, sqlite3_prepare_v2(db->handle, sql, -1, &rows, NULL) == SQLITE_OK))
		g_hash_table_insert(db->statements, (char *)sql, rows);
	for (int i = 0; rows && parameters[i].type != END_OF_PARAMETERS; i++)
		check(db, bind_parameter(rows, i + 1, &parameters[i]) == SQLITE_OK);
	return rows;
}

void rows_release(Rows *rows)
{
	sqlite3_reset(rows);
	sqlite3_clear_bindings(rows);
}

bool next_row(Database *db, Rows *rows)
{
	if (db->failure)
		return false;

	int status = sqlite3_step(rows);

	return check(db, status == SQLITE_ROW || status == SQLITE_DONE) && status == SQLITE_ROW;
}

int64_t database_number(Database *db, Rows *rows)
{
	g_autoptr(Rows) owned = rows;

	return next_row(db, owned) ? column_number(owned, 0) : 0;
}

char *database_text(Database *db, Rows *rows)
{
	g_autoptr(Rows) owned = rows;

	return next_row(db, owned) ? g_strdup(column_text(owned, 0)) : NULL;
}

int64_t database_last_id(const Database *db)
{
	return sqlite3_last_insert_rowid(db->handle);
}
