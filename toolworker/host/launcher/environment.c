#include "toolworker/host/launcher/environment.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/files.h"
#include "common/text.h"
#include "policy/logins.h"
#include "toolworker/host/launcher/caches.h"
#include "toolworker/host/launcher/exposing.h"
#include "toolworker/host/launcher/toolchains.h"
#include "toolworker/shared/exec.h"

/* By toolworker itself, for a reload too. */
static const char needed[] =
	"HOME PATH TMPDIR XDG_*_HOME NOTIFY_SOCKET WATCHDOG_* INVOCATION_ID JOURNAL_STREAM "
	"GIT_CONFIG_GLOBAL GIT_CONFIG_SYSTEM GIT_CONFIG_NOSYSTEM NO_PROXY SSH_AUTH_SOCK";

/* The variables that reach the jail, unless one holds a login. Case does not count. */
static const char preferences[] =
	"TZ TZDIR LANG LC_* EMAIL GIT_AUTHOR_* GIT_COMMITTER_* SOURCE_DATE_EPOCH CI SKIP HUSKY "
	"CC CXX AR *FLAGS CMAKE_* CCACHE_* PKG_CONFIG* "
	"GO[!O]* GOOS CGO_* CARGO_* RUST* PYTHON* PYTEST_* PIP_* UV_* POETRY_* PYENV_* CONDA_* "
	"NODE_* NPM_CONFIG_* YARN_* PNPM_* COREPACK_* NVM_* FNM_* VOLTA_* MISE_* ASDF_* "
	"*JAVA_* MAVEN_* GRADLE_* SDKMAN_* RBENV_* DOTNET_* HOMEBREW_* XDG_CACHE_HOME";
/* So do these, and the jail shows what they name. */
static const char certificates[] =
	"*CERT *CERTS *CERT_FILE *CERTS_FILE *CERT_DIR *CA_BUNDLE *CAINFO *CAPATH *CAFILE *SSL_ROOTS*";
static const char installations[] =
	"JAVA_HOME M2_HOME MAVEN_HOME GRADLE_HOME ANDROID_HOME GOROOT RUSTUP_HOME VIRTUAL_ENV CONDA_PREFIX "
	"PYENV_ROOT RBENV_ROOT DOTNET_ROOT NVM_DIR FNM_DIR VOLTA_HOME PNPM_HOME *_DATA_DIR PIP_FIND_LINKS "
	"LD_LIBRARY_PATH LIBRARY_PATH CPATH PKG_CONFIG_PATH CMAKE_PREFIX_PATH PYTHONPATH NODE_PATH CLASSPATH TZDIR LOCALE_ARCHIVE";
/* What these name is copied into the jail's home instead. */
static const char settings_files[] = "PIP_CONFIG_FILE UV_CONFIG_FILE NPM_CONFIG_*CONFIG GOENV";
/* These describe a login session, or the jail has its own, and nobody would miss them. */
static const char sessions[] =
	"_ *PWD SHLVL PS[0-9] HIST* LS_COLORS LESS* *TERM* TMUX* *DISPLAY XDG_* DBUS_* SSH_* SUDO_* MAIL "
	"HOME TMPDIR HOSTNAME LISTEN_* SYSTEMD_* *_DIRECTORY NOTIFY_SOCKET WATCHDOG_* "
	"INVOCATION_ID JOURNAL_STREAM MEMORY_PRESSURE_*";

static bool is_among(const char *patterns, const char *name)
{
	g_auto(GStrv) each = g_strsplit(patterns, " ", -1);

	for (char **pattern = each; *pattern; pattern++)
		if (fnmatch(*pattern, name, FNM_CASEFOLD) == 0)
			return true;
	return false;
}

/* The value as the jail may have it, or null. */
static char *carried_value(const char *name, const char *value)
{
	if (!is_among(preferences, name) && !is_among(certificates, name) &&
	    !is_among(installations, name))
		return NULL;

	g_autofree char *plain = urls_without_logins(value);
	bool is_proxy = strcasestr(name, "proxy") && !g_str_has_prefix(name, "GO");

	return names_login(name) || is_proxy || holds_login(plain) ? NULL : g_steal_pointer(&plain);
}

static const char *const fixed[] = {
	"LANG=C.UTF-8",
	"PIP_DISABLE_PIP_VERSION_CHECK=1",
	"npm_config_update_notifier=false",
	"UV_LINK_MODE=copy", /* its cache is another mount, and it would warn */
	NULL,
};

static char **names_before_shedding;
static int upstream_file = -1;

int environment_upstream(void)
{
	return upstream_file;
}

/* It may hold a password, and every jail begins as a copy of this process's memory. */
static void set_upstream_aside(void)
{
	const char *url =
		text_from_environment("https_proxy") ?: text_from_environment("HTTPS_PROXY");

	if (url && ((upstream_file = memfd_create("upstream", MFD_CLOEXEC)) < 0 ||
	            !write_all(upstream_file, url, strlen(url))))
		g_error("cannot keep $https_proxy: %s", g_strerror(errno));
}

bool environment_is_shed(void)
{
	return names_before_shedding;
}

void environment_shed(const char *const *passed)
{
	g_autoptr(GStrvBuilder) builder = g_strv_builder_new();

	names_before_shedding = g_listenv();
	set_upstream_aside();
	for (char **entry = environ; entry && *entry; entry++) {
		g_autofree char *name = g_strndup(*entry, strcspn(*entry, "="));
		const char *value = *entry + MIN(strlen(name) + 1, strlen(*entry));
		g_autofree char *kept = is_among(needed, name) || g_strv_contains(passed, name)
		                                ? g_strdup(value)
		                                : carried_value(name, value);

		if (kept)
			g_strv_builder_add_many(builder, name, kept, NULL);
		explicit_bzero(*entry, strlen(*entry));
	}

	g_auto(GStrv) pairs = g_strv_builder_end(builder);

	clearenv();
	for (char **pair = pairs; *pair; pair += 2)
		setenv(pair[0], pair[1], true);
}

static void set(char ***environment, const char *name, const char *value)
{
	if (value)
		*environment = g_environ_setenv(*environment, name, value, true);
}

static void set_proxy(char ***environment)
{
	static const char bypassed[] = "jail,localhost,127.0.0.1,::1";
	g_autofree char *url = g_strdup_printf("http://127.0.0.1:%d", PROXY_PORT);

	for (const char *const *name =
	             WORDS("http_proxy", "HTTP_PROXY", "https_proxy", "HTTPS_PROXY");
	     *name; name++)
		set(environment, *name, url);
	set(environment, "no_proxy", bypassed);
	set(environment, "NO_PROXY", bypassed);
	set(environment, "NODE_USE_ENV_PROXY", "1");
}

/* Under Landlock alone the jail's home has another name, so toolchains must be told their own. */
static void point_at_toolchains(char ***environment, const Plan *plan)
{
	static const char *const roots[][2] = {
		{ "RUSTUP_HOME", ".rustup" }, { "PYENV_ROOT", ".pyenv" },
		{ "NVM_DIR", ".nvm" },        { "VOLTA_HOME", ".volta" },
		{ "RBENV_ROOT", ".rbenv" },   { "ASDF_DATA_DIR", ".asdf" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(roots); i++) {
		g_autofree char *root = g_build_filename(plan->home, roots[i][1], NULL);

		if (plan_exposure_of(plan, root))
			set(environment, roots[i][0], root);
	}

	g_autofree char *base = g_build_filename(plan->home, ".local", NULL),
			*packages = g_build_filename(base, "lib", NULL);

	if (!plan->namespaces && plan_exposure_of(plan, packages))
		set(environment, "PYTHONUSERBASE", base);
}

static bool show_certificates(Plan *plan, const char *path)
{
	g_autofree char *text = read_start(path, LARGEST_BUNDLE);

	return !wipe_if_key(text) && plan_show(plan, path);
}

/* Whether each path in the value means the same inside, once what may be shown has been. */
static bool holds_inside(Plan *plan, const char *name, const char *value)
{
	g_auto(GStrv) paths = g_strsplit(value, ":", -1);

	for (char **path = paths; *path; path++) {
		if (**path != '/' || access(*path, F_OK) < 0 || plan_shows(plan, *path))
			continue;
		if (!(is_among(certificates, name) ? show_certificates(plan, *path)
		                                   : is_among(installations, name) &&
		                                             (plan_show(plan, *path) ||
		                                              expose_installation(plan, *path))))
			return false;
	}
	return true;
}

static void carry(char ***environment, Plan *plan, const char *name)
{
	g_autofree char *value = carried_value(name, g_getenv(name) ?: "");

	if (!value || !*value || is_among(settings_files, name) ||
	    (moves_a_cache(name) && !plan_lets_tools_write(plan, value)))
		return;
	if (holds_inside(plan, name, value))
		set(environment, name, value);
	else
		plan_leave_out(plan, "$%s is not set, since the jail does not show %s", name,
		               value);
}

/* The user's locale, but for messages: the jail's hints, and models, go by the English ones. */
static void keep_messages_english(char ***environment)
{
	set(environment, "LANG", g_getenv("LC_ALL"));
	*environment = g_environ_unsetenv(*environment, "LC_ALL");
	set(environment, "LC_MESSAGES", "C");
}

/* As variables, which outrank the repository's own settings. */
static void turn_signing_off(char ***environment)
{
	static const char *const settings[][2] = {
		{ "GIT_CONFIG_COUNT", "2" },       { "GIT_CONFIG_KEY_0", "commit.gpgSign" },
		{ "GIT_CONFIG_VALUE_0", "false" }, { "GIT_CONFIG_KEY_1", "tag.gpgSign" },
		{ "GIT_CONFIG_VALUE_1", "false" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(settings); i++)
		set(environment, settings[i][0], settings[i][1]);
}

static void tell_of_withheld(Plan *plan, char **environment)
{
	g_autoptr(GStrvBuilder) withheld = g_strv_builder_new();
	g_auto(GStrv) present = g_listenv();

	for (char **name = names_before_shedding ?: present; *name; name++)
		if (!g_environ_getenv(environment, *name) && !is_among(sessions, *name))
			g_strv_builder_add(withheld, *name);
	plan->withheld_variables = g_strv_builder_end(withheld);

	g_autofree char *names = g_strjoinv(", ", plan->withheld_variables);

	if (*names)
		plan_leave_out(plan, "These variables are not set: %s", names);
}

static char **preset(void)
{
	g_autoptr(GStrvBuilder) builder = g_strv_builder_new();

	g_strv_builder_addv(builder, (const char **)unattended_variables);
	g_strv_builder_addv(builder, (const char **)fixed);
	return g_strv_builder_end(builder);
}

char **environment_for_jail(Plan *plan, const char *const *passed, GError **error)
{
	g_auto(GStrv) environment = preset();
	g_autofree char *path = g_strjoinv(":", (char **)plan->search_path->pdata);
	g_auto(GStrv) names = g_listenv();

	point_at_toolchains(&environment, plan);
	for (char **name = names; *name; name++)
		carry(&environment, plan, *name);
	keep_messages_english(&environment);
	set(&environment, "PATH", path);
	set(&environment, "SHELL", plan->shell);
	set(&environment, "USER", plan->user);
	set(&environment, "LOGNAME", plan->user);
	set(&environment, "GIT_CONFIG_NOSYSTEM", "1"); /* ~/.gitconfig has those settings too */
	set(&environment, "MISE_TRUSTED_CONFIG_PATHS", plan->top);
	if (plan->signs_commits)
		turn_signing_off(&environment);
	if (plan->network.has_http_proxy)
		set_proxy(&environment);
	if (plan->network.ssh_agent)
		set(&environment, "SSH_AUTH_SOCK", JAIL_SSH_AGENT);
	for (; *passed; passed++) {
		g_auto(GStrv) parts = g_strsplit(*passed, "=", 2);

		if (!*parts[0] ||
		    parts[0][strspn(parts[0], G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_")]) {
			failure(error, "jail.env: '%s' is neither NAME nor NAME=VALUE", *passed);
			return NULL;
		}
		set(&environment, parts[0], parts[1] ?: g_getenv(parts[0]));
	}
	tell_of_withheld(plan, environment);
	return g_steal_pointer(&environment);
}
