#include "agentd/confinement.h"

#include <curl/curl.h>

#include "common/text.h"
#include "policy/kernel/confine.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#endif

/* Where the links in /etc lead, for certificates and for today's date. */
static const char *const system_files[] = {
	"/etc/ssl/cert.pem",
	"/usr/local/share/ca-certificates",
	"/usr/share/ca-certificates",
	"/usr/share/crypto-policies",
	"/var/lib/ca-certificates",
	"/etc/localtime",
	"/usr/share/zoneinfo",
	"/dev/urandom",
	NULL,
};

/* What this user cannot reach needs no rule. */
static void add(GStrvBuilder *paths, const char *path)
{
	if (path && g_file_test(path, G_FILE_TEST_EXISTS))
		g_strv_builder_add(paths, path);
}

/* A grant follows links, so these are readable wherever they really are. */
static void add_libcurls_certificates(GStrvBuilder *paths)
{
	CURL *easy = curl_easy_init();
	char *bundle = NULL, *folder = NULL;

	curl_easy_getinfo(easy, CURLINFO_CAINFO, &bundle);
	curl_easy_getinfo(easy, CURLINFO_CAPATH, &folder);
	add(paths, bundle);
	add(paths, folder);
	curl_easy_cleanup(easy);
}

bool confine_agentd(const Settings *settings, const struct options *options,
                    const char *store_folder, GError **error)
{
	g_autoptr(GStrvBuilder) paths = g_strv_builder_new();

	for (const char *const *path = system_files; *path; path++)
		add(paths, *path);
	add_libcurls_certificates(paths);
	add(paths, settings->ca_file);
	for (char **worker = settings->workers; *worker; worker++)
		if (g_file_test(*worker, G_FILE_TEST_IS_DIR))
			add(paths, *worker);
	/* To reload. */
	for (const char *const *folder = settings->config->folders; *folder; folder++) {
		/* It may be a link into the user's dotfiles. */
		g_autofree char *instructions = g_build_filename(*folder, "AGENTS.md", NULL);

		add(paths, *folder);
		add(paths, instructions);
	}
	add(paths, options->config_file);
	add(paths, settings->config->model.key_file);
	add(paths, settings->config->model.script);
	add(paths, g_getenv("CREDENTIALS_DIRECTORY"));

	g_auto(GStrv) readable = g_strv_builder_end(paths);
	const struct confinement confinement = {
		.read = (const char *const *)readable,
		.write = WORDS(store_folder),
		.resolves_names = true,
		.syscalls = SYSCALLS_READ | SYSCALLS_WRITE | SYSCALLS_UNIX | SYSCALLS_NETWORK,
	};

#ifdef __SANITIZE_ADDRESS__
	__lsan_do_leak_check(); /* now and not at exit, since it needs ptrace and /proc */
#endif
	return confine(&confinement, error);
}
