#include "toolworker/host/monitor/grants.h"

#include <fcntl.h>
#include <sys/file.h>

#include "common/text.h"

enum {
	FORMAT_VERSION = 1,
	MOST_GRANTS = 1000, /* hosts allowed for good; more are refused */
};

bool entries_allow(const json_t *entries, const struct endpoint *endpoint)
{
	for (size_t i = 0; i < json_array_size(entries); i++)
		if (hosts_allow(WORDS(json_as_text(json_array_get(entries, i))), endpoint))
			return true;
	return false;
}

bool entries_hold(const json_t *entries, const char *entry)
{
	for (size_t i = 0; i < json_array_size(entries); i++)
		if (text_equal(json_as_text(json_array_get(entries, i)), entry))
			return true;
	return false;
}

void entries_add(json_t **entries, const char *entry)
{
	if (!*entries)
		*entries = json_array();
	if (!entries_hold(*entries, entry))
		json_array_append_new(*entries, json_string(entry));
}

size_t entries_remove(json_t *entries, const char *entry)
{
	g_autofree char *with_port = g_strconcat(entry, ":", NULL);
	size_t before = json_array_size(entries);

	for (size_t i = before; i-- > 0;) {
		const char *held = json_as_text(json_array_get(entries, i)) ?: "";

		if (text_equal(held, entry) || g_str_has_prefix(held, with_port))
			json_array_remove(entries, i);
	}
	return before - json_array_size(entries);
}

static char *path_of(const struct session *session)
{
	return g_strdup_printf("%s/%u.json", session->settings->plan->network.grants_dir,
	                       session->client.person.uid);
}

json_t *grants_load(const struct session *session, GError **error)
{
	g_autofree char *path = path_of(session);
	g_autoptr(FILE) file = fopen(path, "re");

	if (!file && errno == ENOENT)
		return json_array();
	if (!file) {
		failure_errno(error, "cannot read %s", path);
		return NULL;
	}

	json_auto_t *stored = json_loadf(file, 0, NULL);
	json_t *entries = json_object_get(stored, "allow");

	if (json_get_integer(stored, "version") == FORMAT_VERSION && json_is_array(entries))
		return json_incref(entries);
	failure(error, "%s is damaged, or from a later release; mend or remove it", path);
	return NULL;
}

/* `lock` keeps other monitors from changing them until it is closed. */
static json_t *load_to_change(const struct session *session, int *lock, GError **error)
{
	const char *folder = session->settings->plan->network.grants_dir;

	if ((*lock = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) >= 0 &&
	    flock(*lock, LOCK_EX) == 0)
		return grants_load(session, error);
	failure_errno(error, "cannot open %s", folder);
	return NULL;
}

static bool store(const struct session *session, json_t *entries, GError **error)
{
	json_auto_t *stored = json_pack("{s:i, s:O}", "version", FORMAT_VERSION, "allow", entries);
	g_autoptr(GString) text = g_string_new(NULL);
	g_autofree char *path = path_of(session), *draft = g_strconcat(path, ".new", NULL);

	json_append(text, stored);
	g_string_append_c(text, '\n');
	/* GLib's own way to replace a file takes a chmod, which the monitor may not make. */
	return g_file_set_contents_full(draft, text->str, -1, G_FILE_SET_CONTENTS_NONE, 0600,
	                                error) &&
	       (rename(draft, path) == 0 || failure_errno(error, "cannot replace %s", path));
}

bool grants_add(const struct session *session, const char *entry, GError **error)
{
	auto_fd int lock = -1;
	json_auto_t *entries = load_to_change(session, &lock, error);

	if (!entries)
		return false;
	entries_add(&entries, entry);
	return (json_array_size(entries) <= MOST_GRANTS ||
	        failure(error, "%d hosts are allowed for good, which is the limit", MOST_GRANTS)) &&
	       store(session, entries, error);
}

bool grants_remove(const struct session *session, const char *entry, size_t *removed,
                   GError **error)
{
	auto_fd int lock = -1;
	json_auto_t *entries = load_to_change(session, &lock, error);
	size_t count = entries_remove(entries, entry);

	*removed += count;
	return entries && (count == 0 || store(session, entries, error));
}
