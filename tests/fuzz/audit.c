/* Any bytes as an audit log, in two files that are in memory and that a form feed divides. It is
 * verified, read and appended to. A record that was written must be counted. */
#include <fcntl.h>

#include "tests/fuzz/support/fuzz.h"
#include "toolworker/host/log_reader/records.h"
#include "toolworker/host/log_reader/verify.h"
#include "toolworker/host/monitor/audit_log.h"

static int files[2];

STAND_IN(bool, make_private_folder, const char *path, GError **error)
{
	return true;
}

STAND_IN(GArray *, segments_list, int folder, GError **error)
{
	return g_array_append_vals(g_array_new(false, false, sizeof(int64_t)), (int64_t[]){ 1, 2 },
	                           2);
}

STAND_IN(int, segment_open, int folder, int64_t number, int flags)
{
	g_autofree char *path = descriptor_path(files[number - 1]);

	return open(path, flags & ~O_CREAT);
}

static json_int_t count_records(void)
{
	json_auto_t *verdict = audit_verify(-1, &(struct chain_link){ 2, "0" }, NULL);

	assert(verdict);
	return json_get_integer(verdict, "records");
}

static void read_pages(const char *cursor)
{
	json_auto_t *first = audit_page(-1, NULL, &(uid_t){ 1000 }, NULL);
	json_auto_t *any G_GNUC_UNUSED = audit_page(-1, cursor, NULL, NULL);
	json_auto_t *rest = audit_page(-1, json_get_text(first, "cursor"), NULL, NULL);

	assert(!first || (rest && !json_array_size(json_object_get(rest, "records"))));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static Config *config;
	const uint8_t *feed = memchr(data, '\f', size), *rest = feed ? feed + 1 : data + size;
	auto_fd int older G_GNUC_UNUSED = files[0] = memory_file(data, (feed ?: rest) - data);
	auto_fd int newer G_GNUC_UNUSED = files[1] = memory_file(rest, data + size - rest);
	g_autofree char *cursor = input_text(data, MIN(size, 4));
	json_int_t before = count_records();

	read_pages(cursor);
	config = config ?: config_load(&(struct options){ 0 }, NULL);

	g_autoptr(AuditLog) log = audit_open("/proc/self/fd", config, "0", NULL);
	json_auto_t *record = audit_record_new("begin");

	if (audit_write(log, record, NULL))
		assert(count_records() > before);
	return 0;
}
