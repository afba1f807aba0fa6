#include "toolworker/host/launcher/environment.h"

#include <stdlib.h>
#include <unistd.h>

#include "common/text.h"
#include "policy/hosts.h"

static const char *const needed[] = {
	"HOME",          "PATH",          "TMPDIR",       "XDG_CONFIG_HOME", "XDG_STATE_HOME",
	"NOTIFY_SOCKET", "WATCHDOG_USEC", "WATCHDOG_PID", "INVOCATION_ID",   NULL,
};

/* Nothing may wait for a person, and colour is wasted. */
static const char *const fixed[] = {
	"LANG=C.UTF-8",
	"SHELL=/bin/bash",
	"TERM=dumb",
	"NO_COLOR=1",
	"PAGER=cat",
	"GIT_PAGER=cat",
	"EDITOR=true",
	"GIT_EDITOR=true",
	"GIT_SEQUENCE_EDITOR=true",
	"GIT_TERMINAL_PROMPT=0",
	"DEBIAN_FRONTEND=noninteractive",
	"PYTHONUNBUFFERED=1",
	"PIP_DISABLE_PIP_VERSION_CHECK=1",
	"npm_config_update_notifier=false",
	NULL,
};

void environment_shed(const char *const *passed)
{
	g_autoptr(GPtrArray) kept = g_ptr_array_new();

	for (char **entry = environ; entry && *entry; entry++) {
		g_autofree char *name = g_strndup(*entry, strcspn(*entry, "="));

		if (g_strv_contains(needed, name) || g_strv_contains(passed, name))
			g_ptr_array_add(kept, *entry);
		else
			explicit_bzero(*entry, strlen(*entry));
	}
	clearenv();
	for (size_t i = 0; i < kept->len; i++)
		putenv(kept->pdata[i]);
}

static void set(char ***environment, const char *name, const char *value)
{
	if (value)
		*environment = g_environ_setenv(*environment, name, value, true);
}

/* Loopback names mean the jail's own servers, except for one that the user has listed. */
static char *names_to_bypass(const Plan *plan)
{
	GString *names = g_string_new("jail");

	for (const char *const *name = WORDS("localhost", "127.0.0.1", "::1"); *name; name++) {
		struct endpoint entry;
		bool listed = false;

		for (const char *const *host = plan->hosts; *host; host++)
			listed |= endpoint_parse(*host, &entry) && text_equal(entry.host, *name);
		if (!listed)
			g_string_append_printf(names, ",%s", *name);
	}
	return g_string_free(names, false);
}

static void set_proxy(char ***environment, const Plan *plan)
{
	g_autofree char *bypassed = names_to_bypass(plan);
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
	static const char *const roots[][2] = { { "RUSTUP_HOME", ".rustup" },
		                                { "PYENV_ROOT", ".pyenv" },
		                                { "NVM_DIR", ".nvm" } };

	for (size_t i = 0; i < G_N_ELEMENTS(roots); i++) {
		g_autofree char *root = g_build_filename(plan->home, roots[i][1], NULL);

		if (plan_exposure_of(plan, root))
			set(environment, roots[i][0], root);
	}
}

char **environment_for_jail(const Plan *plan, const char *const *passed, GError **error)
{
	g_auto(GStrv) environment = g_strdupv((char **)fixed);
	g_autofree char *path = g_strjoinv(":", (char **)plan->search_path->pdata);

	set(&environment, "PATH", path);
	set(&environment, "USER", plan->user);
	set(&environment, "LOGNAME", plan->user);
	point_at_toolchains(&environment, plan);
	/* Without namespaces it is there but unreadable, which git takes for fatal. */
	if (!plan->namespaces && !plan_exposure_of(plan, "/etc/gitconfig"))
		set(&environment, "GIT_CONFIG_NOSYSTEM", "1");
	if (plan->proxied)
		set_proxy(&environment, plan);
	for (; *passed; passed++) {
		g_auto(GStrv) parts = g_strsplit(*passed, "=", 2);

		if (!*parts[0] ||
		    parts[0][strspn(parts[0], G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_")]) {
			failure(error, "jail.env: '%s' is neither NAME nor NAME=VALUE", *passed);
			return NULL;
		}
		set(&environment, parts[0], parts[1] ?: g_getenv(parts[0]));
	}
	return g_steal_pointer(&environment);
}
