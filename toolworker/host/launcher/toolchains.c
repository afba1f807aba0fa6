#include "toolworker/host/launcher/toolchains.h"

#include <glob.h>

#include "common/files.h"
#include "common/text.h"

/* Of /etc, only what programs need in order to run: the rest describes the host, or is secret. */
static const char *const system_patterns[] = {
	"/{usr,bin,sbin,lib,lib32,lib64,libx32,nix/store}",
	"/etc/{alternatives,ld.so.cache,localtime,timezone,os-release,debian_version,services,"
	"protocols,mime.types,terminfo,fonts,gdb,perl,maven,groff,manpath.config,magic,"
	"ssl/certs,ssl/openssl.cnf,ca-certificates,pki/ca-trust,pki/tls/certs,crypto-policies,"
	"java*,python3*}",
};

static const struct toolchain {
	const char *folders;     /* below the home folder */
	const char *programs;    /* below each of those, for PATH */
	const char *credentials; /* likewise */
	bool is_cache; /* read-only, it would stop new downloads, so it serves only offline */
} toolchains[] = {
	{ ".local/bin", "." },
	{ ".local/{lib,pipx,share/pipx,share/uv/python,share/uv/tools,share/mise/installs}" },
	{ ".cargo/bin", "." },
	{ ".rustup" },
	{ "{go,.bun,.deno}/bin", "." },
	{ "sdk/go*" },
	{ ".nvm", NULL, "{.npmrc,versions/node/*/etc/npmrc}" },
	{ ".volta", "bin" },
	{ ".pyenv", "{shims,bin}", "versions/*/pip.conf" },
	{ ".{rbenv,asdf}", "{shims,bin}" },
	{ ".sdkman/candidates", "*/current/bin" },
	{ "{miniconda3,anaconda3,miniforge3,mambaforge,micromamba}", "condabin",
	  "{.,envs/*}/{.condarc,condarc,condarc.d,.mambarc,pip.conf,pkgs/urls*}" },
	{ ".conda/envs", NULL, "*/{.condarc,pip.conf}" },
	{ "{.cargo/registry,go/pkg/mod,.m2/repository}", .is_cache = true },
};

/* The existing paths that `pattern` matches below `folder`. */
static char **expand(const char *folder, const char *pattern)
{
	g_autoptr(GString) full = g_string_new(NULL);
	g_autoptr(GStrvBuilder) paths = g_strv_builder_new();
	glob_t found = { 0 };

	for (const char *c = folder; *c; c++)
		g_string_append_printf(full, strchr("*?[{\\", *c) ? "\\%c" : "%c", *c);
	if (pattern && glob(g_string_append(g_string_append_c(full, '/'), pattern)->str, GLOB_BRACE,
	                    NULL, &found) == 0)
		for (size_t i = 0; i < found.gl_pathc; i++) {
			g_autofree char *path = g_canonicalize_filename(found.gl_pathv[i], "/");

			if (g_file_test(path, G_FILE_TEST_EXISTS))
				g_strv_builder_add(paths, path);
		}
	globfree(&found);
	return g_strv_builder_end(paths);
}

bool expose_system(Plan *plan, GError **error)
{
	for (size_t i = 0; i < G_N_ELEMENTS(system_patterns); i++) {
		g_auto(GStrv) paths = expand("", system_patterns[i] + 1);

		for (char **path = paths; *path; path++)
			if (!plan_exposure_of(plan, *path) &&
			    !plan_expose(plan, "a system folder", *path, false, error))
				return false;
	}
	return true;
}

static void add_to_search_path(Plan *plan, const char *const *folders)
{
	for (; *folders; folders++)
		if (plan_exposure_of(plan, *folders) &&
		    !g_ptr_array_find_with_equal_func(plan->search_path, *folders, g_str_equal,
		                                      NULL))
			g_ptr_array_add(plan->search_path, g_strdup(*folders));
}

/* A toolchain that cannot be shown safely is left out; jail.read can then say why. */
static void expose_toolchain(Plan *plan, const char *folder, const struct toolchain *toolchain,
                             GStrvBuilder *programs)
{
	g_auto(GStrv) credentials = expand(folder, toolchain->credentials);
	g_auto(GStrv) found = expand(folder, toolchain->programs);

	if ((toolchain->is_cache && plan->proxied) || (*credentials && !plan->namespaces))
		return;
	if (!plan_exposure_of(plan, folder))
		plan_expose(plan, "a toolchain", folder, false, NULL);
	for (char **path = credentials; *path; path++)
		g_ptr_array_add(plan->credentials, g_strdup(*path));
	g_strv_builder_addv(programs, (const char **)found);
}

void expose_toolchains(Plan *plan)
{
	static const struct toolchain in_opt = { .credentials = "{.condarc,etc/npmrc,pip.conf}" };
	g_auto(GStrv) hosts_path = g_strsplit(g_getenv("PATH") ?: "", ":", -1);
	g_autoptr(GStrvBuilder) programs = g_strv_builder_new();

	for (size_t i = 0; i < G_N_ELEMENTS(toolchains); i++) {
		g_auto(GStrv) folders = expand(plan->home, toolchains[i].folders);

		for (char **folder = folders; *folder; folder++)
			expose_toolchain(plan, *folder, &toolchains[i], programs);
	}
	/* Of /opt, only the packages that are on the user's PATH. */
	for (char **entry = hosts_path; *entry; entry++)
		if (g_str_has_prefix(*entry, "/opt/") && !strchr("./", (*entry)[5])) {
			g_autofree char *package = g_strndup(*entry, 5 + strcspn(*entry + 5, "/"));

			expose_toolchain(plan, package, &in_opt, programs);
		}

	g_auto(GStrv) usual = g_strv_builder_end(programs);

	/* The user's own order first, so that the same versions win as outside. */
	add_to_search_path(plan, (const char *const *)hosts_path);
	add_to_search_path(plan, (const char *const *)usual);
	add_to_search_path(plan, WORDS("/usr/local/bin", "/usr/bin", "/bin", "/usr/sbin", "/sbin"));
	if (g_file_test("/usr/local/go/bin", G_FILE_TEST_IS_DIR))
		add_to_search_path(plan, WORDS("/usr/local/go/bin"));
}
