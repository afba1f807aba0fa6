/* The log reader: pages through the audit log and verifies its chain, for one monitor.
 * May touch:  the audit log, to read.
 * Distrusts:  the log, which holds clients' text and may have been damaged.
 * If subverted, it can show anyone's records, and lie about them, but it cannot change one. */
#include "toolworker/host/log_reader/log_reader.h"

#include <fcntl.h>

#include "common/meta.h"
#include "common/text.h"
#include "toolworker/host/log_reader/records.h"
#include "toolworker/host/log_reader/verify.h"
#include "toolworker/shared/responder.h"

static int open_folder(const struct responder *reader)
{
	return open(reader->settings->audit_dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

static void answer(const struct responder *reader, json_t *id, json_t *result, const GError *error)
{
	if (result)
		rpc_reply(reader->monitor, id, result);
	else
		rpc_refuse(reader->monitor, id, RPC_INTERNAL_ERROR, "%s", error->message);
}

static void on_page(void *reader, json_t *id, json_t *params)
{
	json_t *only = json_object_get(params, "only_uid");
	uid_t uid = json_integer_value(only);
	auto_fd int folder = open_folder(reader);
	g_autoptr(GError) error = NULL;
	json_t *page =
		audit_page(folder, json_get_text(params, "cursor"), only ? &uid : NULL, &error);

	answer(reader, id, page, error);
}

static void on_verify(void *owner, json_t *id, json_t *params)
{
	const struct responder *reader = owner;
	struct chain_link anchor = { json_get_integer(params, "seq") };
	auto_fd int folder = open_folder(reader);
	g_autoptr(GError) error = NULL;

	g_strlcpy(anchor.hash, json_get_text(params, "hash") ?: "", sizeof anchor.hash);

	json_t *verdict = audit_verify(folder, &anchor, &error);

	if (verdict) /* how to find this log's records in the journal */
		json_object_update_new(verdict,
		                       json_pack("{s:o, s:I}", "log",
		                                 json_from_text(reader->settings->audit_dir),
		                                 "writer", (json_int_t)geteuid()));
	answer(reader, id, verdict, error);
}

void log_reader_main(const Settings *settings, int monitor)
{
	static const struct rpc_method methods[] = {
		{ METHOD_AUDIT, on_page },
		{ METHOD_AUDIT_VERIFY, on_verify },
		{ 0 },
	};

	responder_main(settings, monitor,
	               &(struct confinement){ .read = WORDS(settings->audit_dir),
	                                      .syscalls = SYSCALLS_READ },
	               methods);
}
