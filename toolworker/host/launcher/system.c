#include "toolworker/host/launcher/system.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/stat.h>

#include "common/scope.h"
#include "common/text.h"
#include "toolworker/host/launcher/exposing.h"

static const char system_folders[] =
	"{usr,bin,sbin,lib,lib32,lib64,libx32,nix/store,sys/devices/system,sys/kernel/mm,"
	"var/cache/{fontconfig,man},var/lib/{aspell,dictionaries-common,dpkg,gems,ghc,rpm,texmf}}";

/* Everyone may read these, and still they stay out. */
static const char *const withheld_from_etc[] = {
	/* The jail has its own. */
	"group", "hostname", "hosts", "mtab", "nsswitch.conf", "passwd", "resolv.conf",
	/* These reach its home, without their logins. */
	"gitconfig", "npmrc", "pip.conf",
	/* These set up the host, and passwords are often left in them. */
	"NetworkManager", "agentd", "apt", "cron.d", "crontab", "environment", "environment.d",
	"fstab", "netplan", "network", "profile.d", "sysconfig", "systemd", "wpa_supplicant",
	"yum.repos.d", NULL
};

static bool is_private(const Plan *plan, const char *path)
{
	for (size_t i = 0; i < plan->private_paths->len; i++)
		if (text_equal(plan->private_paths->pdata[i], path))
			return true;
	return false;
}

/* Adds the path if everyone may read all of it, and says so. If not, adds those of its parts. A
 * folder that is mounted there, as a container's secrets are, is not the distribution's. */
static bool add_public(const Plan *plan, int parent, dev_t device, const struct dirent *entry,
                       GString *path)
{
	size_t before = plan->public_etc->len, length = path->len;
	struct stat status = { .st_mode = S_IFLNK | ACCESSPERMS };

	if ((entry->d_type != DT_LNK &&
	     fstatat(parent, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) < 0) ||
	    !(status.st_mode & S_IROTH) || is_private(plan, path->str) ||
	    (S_ISDIR(status.st_mode) && status.st_dev != device))
		return false;

	g_autoptr(DIR) listing = S_ISDIR(status.st_mode) && status.st_mode & S_IXOTH
	                                 ? fdopendir(openat(parent, entry->d_name,
	                                                    O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC))
	                                 : NULL;
	bool whole = listing || !S_ISDIR(status.st_mode);

	for (struct dirent *inner; listing && (inner = readdir(listing));
	     g_string_truncate(path, length))
		if (!text_equal(inner->d_name, ".") && !text_equal(inner->d_name, ".."))
			whole &= add_public(
				plan, dirfd(listing), device, inner,
				g_string_append(g_string_append_c(path, '/'), inner->d_name));
	if (whole) {
		g_ptr_array_set_size(plan->public_etc, before);
		g_ptr_array_add(plan->public_etc, g_strdup(path->str + strlen("/etc/")));
	}
	return whole;
}

struct etc_survey {
	const Plan *plan;
	DIR *listing;
	GArray *entries; /* of struct dirent */
};

/* It reads nothing of the plan but private_paths, and writes only public_etc. */
static void *survey_etc(void *data)
{
	g_autofree struct etc_survey *survey = data;
	g_autoptr(DIR) listing = survey->listing;
	g_autoptr(GArray) entries = survey->entries;
	struct stat etc = { 0 };

	stat("/etc", &etc);
	for (size_t i = 0; i < entries->len; i++) {
		const struct dirent *entry = &g_array_index(entries, struct dirent, i);
		g_autoptr(GString) path = g_string_append(g_string_new("/etc/"), entry->d_name);

		add_public(survey->plan, dirfd(listing), etc.st_dev, entry, path);
	}
	return NULL;
}

/* On a thread, since it takes about as long as all the rest of the plan. */
static void list_public_etc(Plan *plan)
{
	struct etc_survey *survey = g_new(struct etc_survey, 1);
	cpu_set_t elsewhere = other_processors();
	pthread_attr_t attributes;

	*survey = (struct etc_survey){ plan, opendir("/etc"),
		                       g_array_new(false, true, sizeof(struct dirent)) };
	for (struct dirent *entry; survey->listing && (entry = readdir(survey->listing));) {
		g_autofree char *path = g_build_filename("/etc", entry->d_name, NULL);
		g_autofree char *second_view = g_build_filename(HOST_ETC, entry->d_name, NULL);
		struct dirent copy = { .d_type = entry->d_type };

		g_strlcpy(copy.d_name, entry->d_name, sizeof copy.d_name);
		/* The masks on a project's secrets hold only where that is mounted. */
		if (plan_has_work_in(plan, path))
			plan_mask(plan, second_view, MASK_UNREADABLE, NULL);
		else if (*entry->d_name != '.' &&
		         !g_strv_contains(withheld_from_etc, entry->d_name) &&
		         !plan_exposure_of(plan, path))
			g_array_append_val(survey->entries, copy);
	}
	pthread_attr_init(&attributes);
	pthread_attr_setaffinity_np(&attributes, sizeof elsewhere, &elsewhere);
	plan->is_surveying = pthread_create(&plan->surveyor, &attributes, survey_etc, survey) == 0;
	pthread_attr_destroy(&attributes);
	if (!plan->is_surveying)
		survey_etc(survey);
}

bool expose_system(Plan *plan, GError **error)
{
	g_auto(GStrv) paths = paths_matching("", system_folders);

	for (char **path = paths; *path; path++)
		if (!plan_exposure_of(plan, *path) &&
		    !plan_expose(plan, "a system folder", *path, 0, error))
			return false;
	list_public_etc(plan);
	return true;
}
