/* The store's tables, and the way from each earlier format. */
#include <inttypes.h>

#include "toolworker/host/keeper/contents.h"

#define FORMAT_VERSION 2
#define STORE_PAGE_SIZE 8192 /* larger ones speed up the first checkpoint, and slow each call */

static const char schema[] =
	"CREATE TABLE contents (id INTEGER PRIMARY KEY, hash BLOB, size, bytes BLOB);"
	"CREATE UNIQUE INDEX contents_by_hash ON contents (hash);"
	"CREATE TABLE chunk_lists (content INTEGER PRIMARY KEY, chunks TEXT);"
	"CREATE TABLE files (path TEXT PRIMARY KEY, mode, content, skip, roles, git_depth,"
	"  inode, born, size, mtime, ctime) WITHOUT ROWID;"
	"CREATE INDEX skipped_files ON files (skip) WHERE skip > 0;"
	"CREATE TABLE changes (changeset INTEGER, seq INTEGER, path TEXT, git_depth,"
	"  old_mode, old_content, old_skip, old_id, new_mode, new_content, new_skip, new_id, guard,"
	"  PRIMARY KEY (changeset, seq)) WITHOUT ROWID;"
	"CREATE INDEX changes_by_seq ON changes (seq);"
	"CREATE TABLE changesets (id INTEGER PRIMARY KEY, kind, label, time, uid, user,"
	"  conversation, turn, tool, subject, keeper, link, file, early, with_jobs, interrupted,"
	"  stands, reverses, reversed_by, kept_by, git, frozen);"
	"CREATE INDEX open_changesets ON changesets (keeper) WHERE keeper IS NOT NULL;"
	"CREATE TABLE pending (path TEXT, source TEXT, git_depth, id,"
	"  old_mode, old_content, new_mode, new_content);"
	"CREATE TABLE user_refs (path TEXT PRIMARY KEY, content) WITHOUT ROWID;"
	"CREATE TABLE user_files (path TEXT, mode, hash, PRIMARY KEY (path, mode, hash)) WITHOUT ROWID;"
	"CREATE TABLE rejected (hash PRIMARY KEY) WITHOUT ROWID;"
	"PRAGMA user_version = " G_STRINGIFY(FORMAT_VERSION) ";";

/* Format 1 kept files whole, gave a reason for skipping one as a negative content, and let each
 * call own a stretch of one list of changes. */
static const char set_aside_format_1[] =
	"ALTER TABLE contents RENAME TO contents_1; ALTER TABLE files RENAME TO files_1;"
	"ALTER TABLE steps RENAME TO changesets_1; ALTER TABLE journal RENAME TO changes_1;"
	"ALTER TABLE pending RENAME TO pending_1;"
	"CREATE TEMP TABLE renumbered (old INTEGER PRIMARY KEY, new)";

static const char convert_format_1[] =
	"INSERT INTO files SELECT path, mode, coalesce(new, 0), max(-content, 0), NOT guard_only,"
	"  0, inode, 0, size, mtime, ctime FROM files_1 LEFT JOIN renumbered ON old = content;"
	"INSERT INTO changes SELECT id, seq, path, 0,"
	"  old_mode, coalesce(was.new, 0), max(-old_content, 0), 0,"
	"  new_mode, coalesce(now.new, 0), max(-new_content, 0), 0, guard"
	"  FROM changesets_1 JOIN changes_1 ON seq > first AND seq <= coalesce(last, seq)"
	"  LEFT JOIN renumbered AS was ON was.old = old_content"
	"  LEFT JOIN renumbered AS now ON now.old = new_content"
	"  WHERE kind != 'jobs' OR guard IS NOT NULL;"
	"INSERT INTO changesets (id, kind, label, time, uid, user, conversation, turn, tool,"
	"  subject, keeper, interrupted, stands, reversed_by)"
	"  SELECT id, kind, label, time, uid, user, conversation, turn, tool, subject,"
	"  iif(last IS NULL, keeper, NULL), interrupted, stands, reversed_by FROM changesets_1;"
	"INSERT INTO pending SELECT path, NULL, 0, 0,"
	"  old_mode, coalesce(was.new, 0), new_mode, coalesce(now.new, 0) FROM pending_1"
	"  LEFT JOIN renumbered AS was ON was.old = old_content"
	"  LEFT JOIN renumbered AS now ON now.old = new_content;"
	"INSERT OR IGNORE INTO rejected SELECT hash FROM changes JOIN contents ON id = new_content"
	"  WHERE guard IS NOT NULL;"
	"DROP TABLE contents_1; DROP TABLE files_1; DROP TABLE changes_1; DROP TABLE changesets_1;"
	"DROP TABLE pending_1; DROP TABLE renumbered; PRAGMA incremental_vacuum";

static void compress_contents(Store *store)
{
	g_autoptr(Rows) rows = query(store->db, "SELECT id, bytes FROM contents_1");

	while (next_row(store->db, rows)) {
		const char *bytes = column_bytes(rows, 1);
		int64_t content = content_keep_bytes(store, bytes ?: "", column_length(rows, 1),
		                                     RANK_GUARDED);

		execute(store->db, "INSERT INTO renumbered VALUES (?, ?)",
		        NUMBER(column_number(rows, 0)), NUMBER(content));
	}
}

/* In one transaction, so a store that cannot be converted stays as it was. */
static void migrate(Store *store)
{
	database_run(store->db, "PRAGMA secure_delete = OFF; BEGIN");
	database_run(store->db, set_aside_format_1);
	database_run(store->db, schema);
	compress_contents(store);
	database_run(store->db, convert_format_1);
	database_run(store->db, "COMMIT; PRAGMA wal_checkpoint(TRUNCATE)");
}

/* Making one waits for no disk: nothing is lost with an empty store. */
static void create(Store *store)
{
	database_run(store->db, "PRAGMA synchronous = OFF; PRAGMA page_size = " G_STRINGIFY(
					STORE_PAGE_SIZE) "; PRAGMA auto_vacuum = INCREMENTAL");
	database_use_wal(store->db);
	database_run(store->db, "BEGIN");
	database_run(store->db, schema);
	database_run(store->db, "COMMIT");
}

bool store_set_up(Store *store, GError **error)
{
	int version = database_version(store->db, FORMAT_VERSION);
	g_autofree char *settings = g_strdup_printf(
		"PRAGMA synchronous = NORMAL; PRAGMA secure_delete = FAST; PRAGMA cache_size = -8192;"
		"PRAGMA journal_size_limit = %" PRId64 "; PRAGMA wal_autocheckpoint = %" PRId64,
		store->batch_size, CLAMP(store->batch_size / STORE_PAGE_SIZE, 1, 1000));

	if (version > FORMAT_VERSION)
		return failure(error, "%s is in format %d, from a later release; this one reads %d",
		               store->path, version, FORMAT_VERSION);
	contents_init();
	if (version == 0)
		create(store);
	else
		database_use_wal(store->db);
	if (version == 1)
		migrate(store);
	database_run(store->db, settings);
	return true;
}
