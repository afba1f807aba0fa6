#include "toolworker/jailed/worker/masks.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/files.h"
#include "common/text.h"

struct known_mask {
	struct mask mask;
	struct timespec folder_changed; /* as it was last seen */
};

static void known_mask_free(void *data)
{
	g_free(((struct mask *)data)->path);
	g_free(data);
}

static void add(const struct jail *jail, const char *path, enum mask_kind kind)
{
	struct known_mask known = { { g_strdup(path), kind } };

	g_ptr_array_add(jail->masks, g_memdup2(&known, sizeof known));
}

void masks_init(struct jail *jail)
{
	jail->frozen = json_object();
	jail->masks = g_ptr_array_new_with_free_func(known_mask_free);
	for (size_t i = 0; jail->plan->namespaces && i < jail->plan->masks->len; i++) {
		const struct mask *planned = jail->plan->masks->pdata[i];

		add(jail, planned->path, planned->kind);
	}
}

const struct mask *mask_at(const struct jail *jail, const char *path)
{
	for (size_t i = 0; i < jail->masks->len; i++)
		if (text_equal(((struct mask *)jail->masks->pdata[i])->path, path))
			return jail->masks->pdata[i];
	return NULL;
}

/* Returns the answer, or -1: the supervisor ends the jail rather than say no. */
static int ask(const struct jail *jail, char kind, const char *path, const GString *text,
               GError **error)
{
	g_autoptr(GString) request = g_string_append_c(
		g_string_append(g_string_append_c(g_string_new(NULL), kind), path), '\0');
	char answer;

	if (text)
		g_string_append_len(request, text->str, text->len);
	if (write_all(jail->supervisor, request->str, request->len) &&
	    read(jail->supervisor, &answer, 1) == 1)
		return answer;
	failure(error, "cannot protect the workspace's secrets");
	return -1;
}

bool mask_place(const struct jail *jail, const char *path, enum mask_kind kind, const GString *text,
                GError **error)
{
	if (!mask_at(jail, path)) {
		if (jail->masks->len >= MOST_MASKS)
			return failure(
				error,
				"there are over %d of them; name their folders in jail.hide, or list harmless ones in jail.show",
				MOST_MASKS);
		add(jail, path, kind);
	}
	return ask(jail, kind, path, text, error) >= 0;
}

bool mask_guess(const struct jail *jail, const char *path, const GString *text)
{
	return ask(jail, MASK_GUESS, path, text, NULL) == 1 &&
	       g_ptr_array_remove(jail->masks, (void *)mask_at(jail, path));
}

void mask_remember(const struct jail *jail, const char *path)
{
	ask(jail, MASK_REMEMBER, path, NULL, NULL);
}

bool mask_ask(const struct jail *jail, enum mask_request request, const char *path)
{
	return ask(jail, request, path, NULL, NULL) == 1;
}

void caches_refresh(const struct jail *jail)
{
	if (jail->plan->caches->len > 0)
		ask(jail, MASK_REFRESH, "", NULL, NULL);
}

static bool needs_attention(struct known_mask *known)
{
	g_autofree char *parent = g_path_get_dirname(known->mask.path);
	struct timespec before = known->folder_changed;
	struct stat folder;

	if (stat(parent, &folder) == 0)
		known->folder_changed = folder.st_ctim;
	return path_lacks_mount(AT_FDCWD, known->mask.path) ||
	       before.tv_sec != known->folder_changed.tv_sec ||
	       before.tv_nsec != known->folder_changed.tv_nsec;
}

bool masks_ensure(const struct jail *jail, GError **error)
{
	bool needed = false;

	for (size_t i = 0; i < jail->masks->len; i++)
		needed |= needs_attention(jail->masks->pdata[i]);
	return !needed || ask(jail, MASK_RESTORE, "", NULL, error) >= 0;
}
