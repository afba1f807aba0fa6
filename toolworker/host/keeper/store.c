#include "toolworker/host/keeper/store.h"

#include <fcntl.h>

#include "common/scope.h"

#define FORMAT_VERSION 1

static const char schema[] =
	"CREATE TABLE contents (id INTEGER PRIMARY KEY, sha256 BLOB UNIQUE, bytes BLOB);"
	"CREATE TABLE files (path TEXT PRIMARY KEY, mode, content, guard_only,"
	"  inode, size, mtime, ctime) WITHOUT ROWID;"
	"CREATE TABLE journal (seq INTEGER PRIMARY KEY, path,"
	"  old_mode, old_content, new_mode, new_content, guard);"
	"CREATE TABLE steps (id INTEGER PRIMARY KEY, kind, label, time, uid, user, conversation,"
	"  turn, tool, subject, keeper, first, last, interrupted, stands, reversed_by);"
	"CREATE INDEX open_steps ON steps (keeper) WHERE last IS NULL;"
	"CREATE TABLE pending (path, old_mode, old_content, new_mode, new_content);"
	"PRAGMA user_version = " G_STRINGIFY(FORMAT_VERSION) ";";

/* In the lock file, this byte is the right to use the store. Each later one is a living keeper. */
enum {
	TURN = 0,
	PATIENCE_MS = 10 * 1000, /* with a reader that is not a keeper */
};

struct Store {
	char *path;
	sqlite3 *db;
	GHashTable *statements;
	int locks;
	int64_t keeper;
	void (*give_up)(const char *why);
};

static void check(const Store *store, bool succeeded)
{
	if (!succeeded)
		store->give_up(g_strdup_printf("cannot use the checkpoint store %s: %s",
		                               store->path, sqlite3_errmsg(store->db)));
}

static void run_script(Store *store, const char *sql)
{
	check(store, sqlite3_exec(store->db, sql, NULL, NULL, NULL) == SQLITE_OK);
}

Rows *store_query(Store *store, const char *sql, const struct parameter *parameters)
{
	Rows *rows = g_hash_table_lookup(store->statements, sql);

	if (!rows) {
		check(store, sqlite3_prepare_v2(store->db, sql, -1, &rows, NULL) == SQLITE_OK);
		g_hash_table_insert(store->statements, (char *)sql, rows);
	}
	for (int i = 0; parameters[i].type != END_OF_PARAMETERS; i++)
		check(store, (parameters[i].type == NUMBER_PARAMETER
		                      ? sqlite3_bind_int64(rows, i + 1, parameters[i].number)
		                      : sqlite3_bind_text(rows, i + 1, parameters[i].text, -1,
		                                          SQLITE_TRANSIENT)) == SQLITE_OK);
	return rows;
}

bool next_row(Store *store, Rows *rows)
{
	int status = sqlite3_step(rows);

	check(store, status == SQLITE_ROW || status == SQLITE_DONE);
	return status == SQLITE_ROW;
}

int64_t store_number(Store *store, Rows *rows)
{
	g_autoptr(Rows) owned = rows;

	return next_row(store, owned) ? column_number(owned, 0) : 0;
}

static bool lock(const Store *store, int command, short type, int64_t byte)
{
	struct flock range = { .l_type = type, .l_start = byte, .l_len = 1 };

	return TEMP_FAILURE_RETRY(fcntl(store->locks, command, &range)) == 0;
}

static void take_turn(const Store *store)
{
	if (!lock(store, F_OFD_SETLKW, F_WRLCK, TURN))
		store->give_up(
			g_strdup_printf("cannot lock %s: %s", store->path, g_strerror(errno)));
}

void store_begin(Store *store)
{
	take_turn(store);
	execute(store, "BEGIN");
}

void store_commit(Store *store)
{
	execute(store, "COMMIT");
	lock(store, F_OFD_SETLK, F_UNLCK, TURN);
}

void store_make_durable(Store *store)
{
	run_script(store, "COMMIT; PRAGMA wal_checkpoint(FULL); BEGIN");
}

int64_t store_keeper(const Store *store)
{
	return store->keeper;
}

bool store_keeper_lives(const Store *store, int64_t keeper)
{
	struct flock range = { .l_type = F_WRLCK, .l_start = keeper, .l_len = 1 };

	return keeper == store->keeper ||
	       (fcntl(store->locks, F_OFD_GETLK, &range) == 0 && range.l_type != F_UNLCK);
}

/* A commit survives the death of this process, and waits for no disk. Nor does making a store:
 * nothing is lost with an empty one. */
static bool set_up(Store *store, GError **error)
{
	int64_t version = query_number(store, "PRAGMA user_version");

	if (version > FORMAT_VERSION)
		return failure(error, "%s is in format %d, from a later release; this one reads %d",
		               store->path, (int)version, FORMAT_VERSION);
	if (version == 0) {
		run_script(store, "PRAGMA synchronous = OFF; PRAGMA auto_vacuum = INCREMENTAL;"
		                  "PRAGMA journal_mode = WAL; BEGIN");
		run_script(store, schema);
		run_script(store, "COMMIT");
	}
	run_script(store, "PRAGMA synchronous = NORMAL; PRAGMA temp_store = MEMORY;"
	                  "PRAGMA journal_size_limit = 8388608; PRAGMA secure_delete = FAST");
	return true;
}

static bool open_files(Store *store, GError **error)
{
	g_autofree char *locks = g_strconcat(store->path, "-locks", NULL);
	/* SQLite would make it readable to all. */
	auto_fd int made = open(store->path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);

	if (made < 0 || (store->locks = open(locks, O_RDWR | O_CREAT | O_CLOEXEC, 0600)) < 0 ||
	    !lock(store, F_OFD_SETLK, F_WRLCK, store->keeper))
		return failure_errno(error, "cannot open %s", store->path);
	return true;
}

Store *store_open(const char *path, void (*give_up)(const char *why), GError **error)
{
	Store *store = g_new(Store, 1);

	*store = (Store){
		.path = g_strdup(path),
		.statements = g_hash_table_new(NULL, NULL),
		.keeper = (int64_t)g_random_int_range(1, INT32_MAX) << 22 | getpid(),
		.give_up = give_up,
	};
	if (!open_files(store, error))
		return NULL;
	take_turn(store);
	check(store, sqlite3_open_v2(path, &store->db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX,
	                             NULL) == SQLITE_OK);
	sqlite3_busy_timeout(store->db, PATIENCE_MS);

	bool ready = set_up(store, error);

	lock(store, F_OFD_SETLK, F_UNLCK, TURN);
	return ready ? store : NULL;
}

int64_t store_keep(Store *store, const GString *bytes, bool may_add)
{
	g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
	unsigned char hash[32];

	g_checksum_update(checksum, (const unsigned char *)bytes->str, bytes->len);
	g_checksum_get_digest(checksum, hash, &(size_t){ sizeof hash });

	Rows *find = query(store, "SELECT id FROM contents WHERE sha256 = ?");

	sqlite3_bind_blob(find, 1, hash, sizeof hash, SQLITE_STATIC);

	int64_t known = store_number(store, find);

	if (known || !may_add)
		return known;

	Rows *add = query(store, "INSERT INTO contents (sha256, bytes) VALUES (?, ?)");

	sqlite3_bind_blob(add, 1, hash, sizeof hash, SQLITE_STATIC);
	check(store,
	      sqlite3_bind_blob64(add, 2, bytes->str, bytes->len, SQLITE_STATIC) == SQLITE_OK);
	store_number(store, add);
	return sqlite3_last_insert_rowid(store->db);
}

GString *store_content(Store *store, int64_t content)
{
	g_autoptr(Rows) rows =
		query(store, "SELECT bytes FROM contents WHERE id = ?", NUMBER(content));
	bool found = next_row(store, rows);

	if (!found && content > 0)
		store->give_up(
			g_strdup_printf("%s is damaged: it lacks a file's contents", store->path));

	const char *bytes = found ? sqlite3_column_blob(rows, 0) : NULL;

	return g_string_new_len(bytes, bytes ? sqlite3_column_bytes(rows, 0) : 0);
}

int64_t store_size(Store *store)
{
	return (query_number(store, "PRAGMA page_count") -
	        query_number(store, "PRAGMA freelist_count")) *
	       query_number(store, "PRAGMA page_size");
}

void store_sweep(Store *store)
{
	run_script(store, "DELETE FROM contents WHERE id IN ("
	                  "  SELECT id FROM contents INDEXED BY sqlite_autoindex_contents_1"
	                  "  EXCEPT SELECT content FROM files"
	                  "  EXCEPT SELECT old_content FROM journal"
	                  "  EXCEPT SELECT new_content FROM journal);"
	                  "PRAGMA incremental_vacuum");
}
