#include "agentd/confinement.h"

#include "common/text.h"
#include "policy/kernel/confine.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#endif

static const char *const system_files[] = {
	/* To resolve a name. resolv.conf is often a link into a folder where it gets replaced. */
	"/etc/gai.conf", "/etc/host.conf", "/etc/hosts", "/etc/nsswitch.conf", "/etc/resolv.conf",
	"/run/NetworkManager", "/run/resolvconf", "/run/systemd/resolve",
	/* To load the resolver's and OpenSSL's modules. */
	"/etc/ld.so.cache", "/lib", "/lib64", "/usr/lib", "/usr/lib64",
	/* To check a certificate. */
	"/etc/ca-certificates", "/etc/crypto-policies", "/etc/pki/ca-trust", "/etc/pki/tls/certs",
	"/etc/ssl/cert.pem", "/etc/ssl/certs", "/usr/share/ca-certificates",
	"/usr/share/crypto-policies", "/dev/urandom", NULL
};

/* What this user cannot reach needs no rule. */
static void add(GStrvBuilder *paths, const char *path)
{
	if (path && g_file_test(path, G_FILE_TEST_EXISTS))
		g_strv_builder_add(paths, path);
}

bool confine_agentd(const Settings *settings, const struct options *options,
                    const char *store_folder, GError **error)
{
	g_autoptr(GStrvBuilder) paths = g_strv_builder_new();

	for (const char *const *path = system_files; *path; path++)
		add(paths, *path);
	add(paths, settings->config->model.ca_file);
	for (char **worker = settings->workers; *worker; worker++)
		if (g_file_test(*worker, G_FILE_TEST_IS_DIR))
			add(paths, *worker);
	/* To reload. */
	for (const char *const *folder = settings->config->folders; *folder; folder++)
		add(paths, *folder);
	add(paths, options->config_file);
	add(paths, settings->config->model.key_file);
	add(paths, settings->config->model.script);
	add(paths, g_getenv("CREDENTIALS_DIRECTORY"));

	g_auto(GStrv) readable = g_strv_builder_end(paths);
	const struct confinement confinement = {
		.read = (const char *const *)readable,
		.write = WORDS(store_folder),
		.syscalls = SYSCALLS_FILES | SYSCALLS_UNIX | SYSCALLS_NETWORK,
	};

#ifdef __SANITIZE_ADDRESS__
	__lsan_do_leak_check(); /* now and not at exit, since it needs ptrace and /proc */
#endif
	return confine(&confinement, error);
}
