#include "toolworker/host/keeper/store.h"

#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <systemd/sd-id128.h>

/* In the lock file, a lock on the first byte is the right to use the store, and one on any later
 * byte is a living keeper. The file holds a heartbeat, and then the id of the boot in which the
 * store was written in haste, or zeros. */
enum {
	TURN = 0,
	HASTE_AT = 8,
	BEAT_US = 500 * 1000,
	PATIENCE_SECONDS = 4, /* with a keeper whose heart does not beat */
	LARGEST_BATCH = 16 << 20,
	DISK_RESERVE = 256 << 10,
	WORTH_TRUNCATING = 1 << 20, /* the log, which takes a wait for the disk */
	COST_OF_A_ROW = 200,
};

static bool lock(const Store *store, int command, short type, int64_t byte)
{
	struct flock range = { .l_type = type, .l_start = byte, .l_len = 1 };

	return fcntl(store->locks, command, &range) == 0;
}

/* A keeper at work writes the time into the lock file, so that those who wait can tell a long task
 * from a stopped process. */
static int beat(void *data)
{
	Store *store = data;
	int64_t now = g_get_monotonic_time();

	if (now - store->last_beat > BEAT_US) {
		store->last_beat = now;
		(void)!pwrite(store->locks, &now, sizeof now, 0);
	}
	return 0;
}

static void on_alarm(int number G_GNUC_UNUSED)
{
}

static bool take_turn(const Store *store, GError **error)
{
	int64_t heard = 0, latest = 0;

	if (lock(store, F_OFD_SETLK, F_WRLCK, TURN))
		return true;
	for (int silent = 0; silent < PATIENCE_SECONDS; heard = latest) {
		alarm(1);

		bool taken = lock(store, F_OFD_SETLKW, F_WRLCK, TURN);

		alarm(0);
		if (taken || errno != EINTR)
			return taken || failure_errno(error, "cannot lock %s", store->path);
		(void)!pread(store->locks, &latest, sizeof latest, 0);
		silent = latest == heard ? silent + 1 : 0;
	}
	return failure(
		error,
		"another toolworker's keeper has stopped while using %s; let it continue, or end it",
		store->path);
}

bool store_begin(Store *store, GError **error)
{
	if (!take_turn(store, error))
		return false;
	store->size = -1;
	execute(store->db, "BEGIN");
	return true;
}

static sd_id128_t hasty_boot(const Store *store)
{
	sd_id128_t boot = SD_ID128_NULL;

	(void)!pread(store->locks, &boot, sizeof boot, HASTE_AT);
	return boot;
}

static bool set_hasty_boot(const Store *store, sd_id128_t boot)
{
	return pwrite(store->locks, &boot, sizeof boot, HASTE_AT) == sizeof boot &&
	       fdatasync(store->locks) == 0;
}

void store_hasten(Store *store)
{
	store->in_haste =
		!sd_id128_is_null(store->boot) &&
		!query_number(store->db,
	                      "SELECT 1 FROM changesets UNION ALL SELECT 1 FROM rejected") &&
		(sd_id128_equal(hasty_boot(store), store->boot) ||
	         set_hasty_boot(store, store->boot));
	if (store->in_haste)
		database_run(store->db, "COMMIT; PRAGMA synchronous = OFF; BEGIN");
}

/* The log is copied to the file with a later batch, when another thread can read meanwhile. The
 * advice starts the writing of what is new, so that little is left to wait for. */
static void commit_in_haste(Store *store)
{
	g_autofree char *sql = g_strdup_printf(
		"PRAGMA wal_autocheckpoint = 0; COMMIT;"
		"PRAGMA wal_autocheckpoint = %" PRId64 "; PRAGMA synchronous = NORMAL",
		query_number(store->db, "PRAGMA wal_autocheckpoint"));

	database_run(store->db, sql);
	posix_fadvise(store->file, store->written, 0, POSIX_FADV_DONTNEED);
	store->written = lseek(store->file, 0, SEEK_END);
	store->in_haste = false;
}

/* A commit that changes nothing of worth makes SQLite sync its log. */
void store_settle(Store *store)
{
	if (sd_id128_is_null(hasty_boot(store)))
		return;
	database_run(store->db, "COMMIT; PRAGMA synchronous = FULL; PRAGMA application_id = 0;"
	                        "PRAGMA synchronous = NORMAL; BEGIN");
	if (fdatasync(store->file) < 0 || !set_hasty_boot(store, SD_ID128_NULL))
		store->give_up(
			g_strdup_printf("cannot write %s: %s", store->path, g_strerror(errno)));
}

/* The machine went down before such a store was settled. It may be torn, and holds only what the
 * workspace does. */
static bool drop_if_torn(const Store *store, GError **error)
{
	sd_id128_t boot = hasty_boot(store);
	g_autofree char *log = g_strconcat(store->path, "-wal", NULL);

	if (sd_id128_is_null(boot) || sd_id128_equal(boot, store->boot))
		return true;
	return ((unlink(log) == 0 || errno == ENOENT) && ftruncate(store->file, 0) == 0 &&
	        fsync(store->file) == 0 && set_hasty_boot(store, SD_ID128_NULL)) ||
	       failure_errno(error, "cannot empty %s", store->path);
}

void store_end(Store *store)
{
	if (store->in_haste) {
		commit_in_haste(store);
	} else {
		execute(store->db, "COMMIT");
		store->uncommitted = 0;
	}
	lock(store, F_OFD_SETLK, F_UNLCK, TURN);
}

void store_commit(Store *store)
{
	database_run(store->db, "COMMIT; BEGIN");
	store->uncommitted = 0;
}

void store_make_durable(Store *store)
{
	database_run(store->db, "COMMIT; PRAGMA wal_checkpoint(FULL); BEGIN");
	store->uncommitted = 0;
}

/* The next keeper to open the store reads the whole log. */
void store_leave(Store *store)
{
	g_autofree char *log = g_strconcat(store->path, "-wal", NULL);
	struct stat status;

	database_on_failure(store->db, NULL);
	if (stat(log, &status) == 0 && status.st_size > WORTH_TRUNCATING &&
	    lock(store, F_OFD_SETLK, F_WRLCK, TURN))
		database_run(store->db, "PRAGMA busy_timeout = 0; PRAGMA wal_checkpoint(TRUNCATE)");
}

bool store_keeper_lives(const Store *store, int64_t keeper)
{
	struct flock range = { .l_type = F_WRLCK, .l_start = keeper, .l_len = 1 };

	return keeper == store->keeper ||
	       (fcntl(store->locks, F_OFD_GETLK, &range) == 0 && range.l_type != F_UNLCK);
}

static bool open_files(Store *store, GError **error)
{
	g_autofree char *locks = g_strconcat(store->path, "-locks", NULL);

	if (!(store->db = database_open(store->path, error)))
		return false;
	/* Never closed, since that would drop SQLite's locks. */
	if ((store->file = open(store->path, O_RDWR | O_CLOEXEC)) < 0 ||
	    (store->locks = open(locks, O_RDWR | O_CREAT | O_CLOEXEC, 0600)) < 0 ||
	    !lock(store, F_OFD_SETLK, F_WRLCK, store->keeper))
		return failure_errno(error, "cannot open %s", store->path);
	return true;
}

Store *store_open(const char *path, int64_t max_size, void (*give_up)(const char *why),
                  GError **error)
{
	Store *store = g_new(Store, 1);
	int64_t batch = MIN(max_size / 32, LARGEST_BATCH);
	sigset_t alarms;

	/* The write-ahead log holds up to two batches, and counts too. */
	*store = (Store){ .path = g_strdup(path),
		          .give_up = give_up,
		          .keeper = (int64_t)g_random_int_range(1, INT32_MAX) << 22 | getpid(),
		          .max_size = max_size - 2 * batch,
		          .batch_size = batch };
	sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0); /* which takes a lock for each allocation */
	sigemptyset(&alarms);
	sigaddset(&alarms, SIGALRM);
	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = on_alarm }, NULL);
	sigprocmask(SIG_UNBLOCK, &alarms, NULL);
	sd_id128_get_boot(&store->boot);
	if (!open_files(store, error) || !take_turn(store, error) || !drop_if_torn(store, error))
		return NULL;
	database_on_failure(store->db, give_up);
	database_on_progress(store->db, beat, store);

	bool ready = store_set_up(store, error);

	lock(store, F_OFD_SETLK, F_UNLCK, TURN);
	return ready ? store : NULL;
}

static int64_t free_on_disk(const Store *store)
{
	struct statfs disk;

	/* Some file systems give no figures. */
	if (fstatfs(store->file, &disk) < 0 || disk.f_blocks == 0)
		return INT64_MAX;
	return (int64_t)disk.f_bavail * disk.f_bsize - DISK_RESERVE;
}

/* What is added is written twice: to the log, and then to the file. */
static void measure(Store *store)
{
	int64_t page = query_number(store->db, "PRAGMA page_size");
	int64_t whole = query_number(store->db, "PRAGMA page_count") * page;
	struct stat file = { 0 };

	fstat(store->file, &file);
	store->size = whole - query_number(store->db, "PRAGMA freelist_count") * page;
	store->disk_room = free_on_disk(store) / 2 - MAX(whole - file.st_size, 0);
	store->unmeasured = 0;
}

static int64_t estimate_room(const Store *store, enum rank rank)
{
	/* So that there is still room for new sources once the others have had theirs. */
	static const int eighths[] = { [RANK_SOURCE] = 8, [RANK_HISTORY] = 7, [RANK_REST] = 6 };
	int64_t disk = store->disk_room - (rank == RANK_SOURCE ? 0 : store->batch_size);

	return MIN(store->max_size / 8 * eighths[rank] - store->size, disk) - store->unmeasured;
}

int64_t store_room(Store *store, enum rank rank)
{
	if (store->size < 0 || store->unmeasured > 0)
		measure(store);
	return rank == RANK_GUARDED ? INT64_MAX : estimate_room(store, rank);
}

bool store_reserve(Store *store, int64_t bytes, enum rank rank)
{
	bytes += COST_OF_A_ROW;
	if (rank != RANK_GUARDED && store->uncommitted > store->batch_size) {
		store_commit(store);
		measure(store);
	}
	if (rank != RANK_GUARDED && (store->size < 0 || bytes > estimate_room(store, rank)) &&
	    bytes > store_room(store, rank)) {
		store->disk_is_full |= rank == RANK_SOURCE && bytes > store->disk_room;
		return false;
	}
	store->unmeasured += bytes;
	store->uncommitted += bytes;
	store->unswept += bytes;
	return true;
}

bool store_is_nearly_full(Store *store)
{
	measure(store);
	return store->size > store->max_size - store->max_size / 8;
}

bool store_check_disk(Store *store, GError **error)
{
	return (!store->disk_is_full && free_on_disk(store) > 0) ||
	       failure(error, "the disk that holds the checkpoint store %s is full", store->path);
}

/* It reads the contents' index, and none of their bytes. */
void store_sweep(Store *store)
{
	int64_t pages = query_number(store->db, "PRAGMA page_count");

	database_run(
		store->db,
		"CREATE TEMP TABLE used (id INTEGER PRIMARY KEY);"
		"INSERT OR IGNORE INTO used SELECT content FROM files"
		"  UNION ALL SELECT old_content FROM changes UNION ALL SELECT new_content FROM changes"
		"  UNION ALL SELECT content FROM user_refs;"
		"DELETE FROM chunk_lists WHERE content NOT IN used;"
		"INSERT OR IGNORE INTO used SELECT value FROM chunk_lists, json_each(chunks);"
		"DELETE FROM contents WHERE id IN ("
		"  SELECT id FROM contents INDEXED BY contents_by_hash WHERE +id NOT IN used);"
		"DROP TABLE used; PRAGMA incremental_vacuum");
	if (store->unswept > WORTH_TRUNCATING ||
	    query_number(store->db, "PRAGMA page_count") < pages)
		database_run(store->db, "COMMIT; PRAGMA wal_checkpoint(TRUNCATE); BEGIN");
	store->unswept = 0;
	store->has_orphans = false;
	store->size = -1;
}
