#include "toolworker/jailed/worker/worktrees.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "common/files.h"
#include "common/scope.h"
#include "toolworker/jailed/worker/masks.h"

struct worktrees worktrees_new(const Plan *plan)
{
	struct worktrees worktrees = {
		g_ptr_array_new(), g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)
	};

	if (plan->repository && plan->namespaces)
		g_ptr_array_add(worktrees.repositories, plan->repository);
	return worktrees;
}

static bool is_out_of_sight(const Plan *plan, const char *record, const char *pointer,
                            bool at_first)
{
	g_autofree char *text = NULL;

	if (!g_file_test(pointer, G_FILE_TEST_IS_REGULAR) ||
	    !g_file_get_contents(pointer, &text, NULL, NULL))
		return false;

	g_autofree char *file = g_canonicalize_filename(g_strchomp(text), record);

	return access(file, F_OK) < 0 && !plan_exposure_of(plan, file) &&
	       !(at_first &&
	         g_ptr_array_find_with_equal_func(plan->dead_worktrees, file, g_str_equal, NULL));
}

/* The record is made to point at a file that exists, and whose name says what it is. */
bool worktrees_protect(struct worktrees *worktrees, const struct jail *jail, GError **error)
{
	bool at_first = g_hash_table_add(worktrees->known, g_strdup(""));

	for (size_t i = 0; i < worktrees->repositories->len; i++) {
		g_autofree char *folder =
			g_build_filename(worktrees->repositories->pdata[i], "worktrees", NULL);
		g_autoptr(DIR) listing = opendir(folder);

		for (struct dirent *entry; listing && (entry = readdir(listing));) {
			g_autofree char *record = g_build_filename(folder, entry->d_name, NULL),
					*pointer = g_build_filename(record, "gitdir", NULL);
			g_autoptr(GString) text = g_string_new(UNSEEN_WORKTREE "\n");
			struct statx status;

			if (statx(AT_FDCWD, record, 0, STATX_BTIME, &status) < 0 ||
			    access(pointer, F_OK) < 0 ||
			    !g_hash_table_add(worktrees->known,
			                      g_strdup_printf("%lld.%u %s", status.stx_btime.tv_sec,
			                                      status.stx_btime.tv_nsec, record)))
				continue;
			if (is_out_of_sight(jail->plan, record, pointer, at_first) &&
			    !mask_place(jail, pointer, MASK_STAND_IN, text, error))
				return false;
		}
	}
	return true;
}
