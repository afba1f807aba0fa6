#include "toolworker/host/monitor/audit_log.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "common/files.h"
#include "common/scope.h"
#include "toolworker/host/monitor/journal.h"
#include "toolworker/shared/audit/seal.h"
#include "toolworker/shared/audit/segments.h"

enum {
	DAY = 24 * 60 * 60,
	PROBE_BYTES = 16 << 10,
};

struct AuditLog {
	char *path;
	int folder; /* also the lock */
	bool sync, journal, to_stderr;
	int64_t rotate_size, keep_days;
	int64_t pruned_at; /* the newest file when this process last looked for old ones */

	/* As of this process's last write. Others may have written since. */
	int file;
	int64_t number;
	off_t size;
	struct chain_link head;
};

AuditLog *audit_open(const char *folder, const Config *config, const char *connection,
                     GError **error)
{
	if (!make_private_folder(folder, error))
		return NULL;

	g_autoptr(AuditLog) log = g_new(AuditLog, 1);

	*log = (AuditLog){
		.path = g_strdup(folder),
		.sync = config->audit.sync,
		.journal = config->audit.journal,
		.rotate_size = MAX(config->audit.rotate_size, 1),
		.to_stderr = config->audit.stderr,
		.keep_days = config->audit.keep_days,
		.file = -1,
	};
	if ((log->folder = open(folder, O_DIRECTORY | O_CLOEXEC)) >= 0) {
		connection_lock(log->folder, connection);
		return g_steal_pointer(&log);
	}
	failure_errno(error, "cannot open the audit log's folder, %s", folder);
	return NULL;
}

void audit_close(AuditLog *log)
{
	release_fd(&log->folder);
	release_fd(&log->file);
	g_free(log->path);
	g_free(log);
}

json_t *audit_record_new(const char *event)
{
	int64_t now = g_get_real_time();
	struct tm utc;
	char seconds[sizeof "2000-01-01T00:00:00"];

	strftime(seconds, sizeof seconds, "%FT%T",
	         gmtime_r(&(time_t){ now / G_USEC_PER_SEC }, &utc));
	return json_pack("{s:i, s:o, s:s, s:o}", "v", AUDIT_VERSION, "time",
	                 json_sprintf("%s.%03dZ", seconds, (int)(now / 1000 % 1000)), "event",
	                 event, "host", json_from_text(g_get_host_name()));
}

/* Leaves the head as it is if the file has no sealed record. `torn` is whether it ends in mid-line.
 */
static bool find_head(int file, struct chain_link *head, bool *torn, GError **error)
{
	g_autoptr(GMappedFile) mapped = g_mapped_file_new_from_fd(file, false, error);

	if (!mapped)
		return false;

	const char *text = g_mapped_file_get_contents(mapped);
	size_t end = g_mapped_file_get_length(mapped);
	struct chain_link before, own;

	*torn = end > 0 && text[end - 1] != '\n';
	while (end > 0) {
		const char *feed = memrchr(text, '\n', end);
		size_t start = feed ? feed - text + 1 : 0;

		if (seal_check(text + start, end - start, &before, &own) != SEAL_ABSENT) {
			if (g_ascii_strtoll(text + start + strlen("{\"v\":"), NULL, 10) >
			    AUDIT_VERSION)
				return failure(error, "a newer version of agentd wrote it");
			*head = own;
			break;
		}
		end = start - (feed != NULL);
	}
	return true;
}

static bool open_segment(AuditLog *log, int64_t number, GError **error)
{
	release_fd(&log->file);
	log->number = number;
	log->size = -1;
	log->file = segment_open(log->folder, number, O_RDWR | O_APPEND | O_CREAT);
	return (log->file >= 0 && (!log->sync || fsync(log->folder) == 0)) ||
	       failure_errno(error, "cannot open its file");
}

/* The newest file may be empty, if a crash followed its making; then the head is in an older one.
 */
static bool open_newest(AuditLog *log, GError **error)
{
	g_autoptr(GArray) numbers = segments_list(log->folder, error);
	bool torn;

	if (!numbers)
		return false;
	log->head = (struct chain_link){ 0 };
	for (size_t i = numbers->len; i > 0 && log->head.seq == 0; i--) {
		auto_fd int file =
			segment_open(log->folder, g_array_index(numbers, int64_t, i - 1), O_RDONLY);

		if (file < 0)
			return failure_errno(error, "cannot open its file");
		if (!find_head(file, &log->head, &torn, error))
			return false;
	}
	return open_segment(
		log, numbers->len ? g_array_index(numbers, int64_t, numbers->len - 1) : 1, error);
}

static bool is_current(const AuditLog *log, struct stat *status)
{
	g_autofree char *own = segment_name(log->number), *next = segment_name(log->number + 1);
	struct stat named;

	return fstat(log->file, status) == 0 && fstatat(log->folder, own, &named, 0) == 0 &&
	       named.st_ino == status->st_ino && faccessat(log->folder, next, F_OK, 0) < 0;
}

/* Takes in what other monitors have written, and starts a new file if this one is full. Only whole
 * files are pruned, so with audit.keep_days each day has its own. */
static bool catch_up(AuditLog *log, GError **error)
{
	struct stat status;
	bool torn = false;

	if (!is_current(log, &status) &&
	    (!open_newest(log, error) ||
	     !(fstat(log->file, &status) == 0 || failure_errno(error, "cannot examine its file"))))
		return false;
	if (status.st_size != log->size && !find_head(log->file, &log->head, &torn, error))
		return false;
	if (torn && !write_all(log->file, "\n", 1))
		return failure_errno(error, "cannot end a torn line");
	log->size = status.st_size + torn;
	if (log->size < log->rotate_size &&
	    !(log->keep_days && log->size && status.st_mtime / DAY < time(NULL) / DAY))
		return true;
	if (!open_segment(log, log->number + 1, error))
		return false;
	log->size = 0;
	return true;
}

static bool append(AuditLog *log, const json_t *record, GString *line, GError **error)
{
	struct chain_link head = log->head;

	seal_record(line, &head);
	if (!write_all(log->file, line->str, line->len) ||
	    (log->sync && fdatasync(log->file) < 0)) {
		failure_errno(error, "cannot append to it");
		(void)!ftruncate(log->file, log->size);
		return false;
	}
	if (log->journal) /* under the lock, so that the journal's order is the chain's */
		journal_record(log->path, record, &log->head, &head);
	if (log->to_stderr)
		write_all(STDERR_FILENO, line->str, line->len);
	log->size += line->len;
	log->head = head;
	return true;
}

static bool has_expired(const AuditLog *log, int64_t number)
{
	g_autofree char *name = segment_name(number);
	struct stat status;

	return number < log->number && fstatat(log->folder, name, &status, 0) == 0 &&
	       (time(NULL) - status.st_mtime) / DAY >= log->keep_days;
}

/* The record is on the disk before any file goes, and vouches for where the chain then begins. */
static bool prune(AuditLog *log, GError **error)
{
	if (!log->keep_days || log->pruned_at == log->number)
		return true;

	g_autoptr(GArray) numbers = segments_list(log->folder, error);
	struct chain_link through = { 0 };
	size_t count = 0;
	bool torn;

	if (!numbers)
		return false;
	for (; count < numbers->len && has_expired(log, g_array_index(numbers, int64_t, count));
	     count++) {
		auto_fd int file =
			segment_open(log->folder, g_array_index(numbers, int64_t, count), O_RDONLY);

		if (file < 0 || !find_head(file, &through, &torn, NULL))
			break;
	}
	log->pruned_at = log->number;
	if (count == 0)
		return true;

	json_auto_t *record = audit_record_new("prune");
	g_autoptr(GString) line = g_string_new(NULL);

	json_object_update_new(record,
	                       json_pack("{s:I, s:I, s:I, s:s}", "uid", (json_int_t)geteuid(),
	                                 "keep_days", (json_int_t)log->keep_days, "through",
	                                 (json_int_t)through.seq, "through_hash", through.hash));
	json_append(line, record);
	if (!append(log, record, line, error))
		return false;
	if (fdatasync(log->file) < 0 || fsync(log->folder) < 0)
		return failure_errno(error, "cannot flush it");
	for (size_t i = 0; i < count; i++) {
		g_autofree char *name = segment_name(g_array_index(numbers, int64_t, i));

		if (unlinkat(log->folder, name, 0) < 0)
			return failure_errno(error, "cannot remove %s", name);
	}
	return true;
}

bool audit_write(AuditLog *log, const json_t *record, GError **error)
{
	g_autoptr(GString) line = g_string_sized_new(1024);

	json_append(line, record);
	if (TEMP_FAILURE_RETRY(flock(log->folder, LOCK_EX)) < 0)
		return failure_errno(error, "cannot lock the audit log in %s", log->path);

	bool written =
		catch_up(log, error) && prune(log, error) && append(log, record, line, error);

	flock(log->folder, LOCK_UN);
	return written || failure_within(error, "cannot write the audit log in %s", log->path);
}

/* Free space alone would miss a quota, or a disk that has gone read-only. */
static bool has_room(const AuditLog *log, GError **error)
{
	static const char name[] = ".probe", bytes[PROBE_BYTES];
	auto_fd int file = openat(log->folder, name,
	                          O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);

	return (file >= 0 && unlinkat(log->folder, name, 0) == 0 &&
	        write_all(file, bytes, sizeof bytes)) ||
	       failure_errno(error, "cannot add to its folder");
}

bool audit_check(AuditLog *log, GError **error)
{
	if (TEMP_FAILURE_RETRY(flock(log->folder, LOCK_EX)) < 0)
		return failure_errno(error, "cannot lock the audit log in %s", log->path);

	bool works = catch_up(log, error) && has_room(log, error);

	flock(log->folder, LOCK_UN);
	return works || failure_within(error, "cannot write the audit log in %s", log->path);
}

int64_t audit_free_bytes(const AuditLog *log)
{
	struct statfs disk;

	return fstatfs(log->folder, &disk) == 0 ? (int64_t)disk.f_bavail * disk.f_frsize : 0;
}
