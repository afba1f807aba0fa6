#include "toolworker/host/launcher/preferences.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "common/files.h"
#include "common/scope.h"
#include "common/text.h"
#include "policy/logins.h"
#include "toolworker/host/launcher/caches.h"
#include "toolworker/host/launcher/exposing.h"
#include "toolworker/host/launcher/ssh.h"
#include "toolworker/shared/home.h"

enum {
	GIT_PATIENCE_SECONDS = 2,
	MOST_CPU_SECONDS = 5, /* an odd file can make the search for logins quadratic */
	LARGEST_FILE = 1 << 20,
};

/* A source is a variable that names the file, or else the file; ~/.config follows XDG_CONFIG_HOME.
 */
static const struct {
	const char *target; /* in the jail's home */
	const char *variable, *in_variable;
	const char *source; /* if not the same as the target */
} files[] = {
	{ ".config/pip/pip.conf", "PIP_CONFIG_FILE" },
	{ ".pip/pip.conf", .source = "/etc/pip.conf" },
	{ ".pip/pip.conf" },
	{ ".config/uv/uv.toml", "UV_CONFIG_FILE" },
	{ ".npmrc", .source = "/etc/npmrc" },
	{ ".npmrc", "NPM_CONFIG_USERCONFIG" },
	{ ".yarnrc" },
	{ ".yarnrc.yml" },
	{ ".config/pnpm/rc" },
	{ ".config/pnpm/config.yaml" },
	{ ".cargo/config.toml", "CARGO_HOME", "config" },
	{ ".cargo/config.toml", "CARGO_HOME", "config.toml" },
	{ ".config/go/env", "GOENV" },
	{ ".m2/settings.xml" },
	{ ".m2/toolchains.xml" },
	{ ".condarc" },
	{ ".tool-versions" },
	{ ".config/mise/config.toml" },
	{ ".config/rustfmt/rustfmt.toml" },
	{ ".rustfmt.toml" },
	{ ".config/ruff/ruff.toml" },
	{ ".config/black" },
	{ ".config/pylintrc" },
	{ ".pylintrc" },
	{ ".isort.cfg" },
	{ ".golangci.yml" },
	{ ".prettierrc" },
	{ ".prettierrc.json" },
	{ ".editorconfig" },
	{ ".clang-format" },
};

/* What the child reports: {files: {TARGET: TEXT}, paths: [PATH], local: {KEY: PATH}, signs,
 * signs_by_ssh, trouble}, and what ssh_read_settings() adds. */
static void add_file(json_t *found, const char *target, const char *text)
{
	json_object_set_new(json_object_get(found, "files"), target, json_from_text(text));
}

static void add_path(const Plan *plan, json_t *found, const char *path)
{
	g_autofree char *full = g_str_has_prefix(path, "~/")
	                                ? g_build_filename(plan->home, path + 2, NULL)
	                                : g_strdup(path);
	json_t *paths = json_object_get(found, "paths");
	json_auto_t *name = json_from_text(full);

	if (*full != '/' || json_equal(name, json_array_get(paths, json_array_size(paths) - 1)))
		return;

	g_autofree char *text = read_start(full, LARGEST_FILE);

	if (!wipe_if_key(text))
		json_array_append(paths, name);
}

/* A part of a file could mean something else than the whole. */
static char *read_whole(json_t *found, const char *path)
{
	g_autofree char *text = read_start(path, LARGEST_FILE + 1);

	if (!text || strlen(text) <= LARGEST_FILE)
		return g_steal_pointer(&text);

	g_autofree char *why = g_strdup_printf("%s is left out, since it is over %d MiB", path,
	                                       LARGEST_FILE >> 20);

	json_array_append_new(json_object_get(found, "left_out"), json_from_text(why));
	return NULL;
}

static char *in_users_home(const Plan *plan, const char *path)
{
	if (g_str_has_prefix(path, ".config/"))
		return g_build_filename(g_get_user_config_dir(), path + strlen(".config/"), NULL);
	return g_canonicalize_filename(path, plan->home);
}

static char *source_of(const Plan *plan, size_t row)
{
	const char *named = files[row].variable ? g_getenv(files[row].variable) : NULL;
	g_autofree char *folder = g_path_get_dirname(files[row].target);
	g_autofree char *usual = g_build_filename(folder, files[row].in_variable, NULL);

	if (named)
		return g_build_filename(named, files[row].in_variable, NULL);
	return in_users_home(plan, files[row].source
	                                   ?: files[row].in_variable ? usual
	                                                             : files[row].target);
}

static void add_certificates(const Plan *plan, json_t *found, const char *text)
{
	g_autoptr(GRegex) regex =
		g_regex_new("^[\\w-]*(?:cert|cafile|cainfo|ssl_verify)\\w*\\W+?([~/][^\"'\\r\\n]*)",
	                    G_REGEX_MULTILINE | G_REGEX_CASELESS | G_REGEX_RAW, 0, NULL);
	g_autoptr(GMatchInfo) match = NULL;

	for (g_regex_match(regex, text, 0, &match); g_match_info_matches(match);
	     g_match_info_next(match, NULL)) {
		g_autofree char *path = g_match_info_fetch(match, 1);

		add_path(plan, found, g_strchomp(path));
	}
}

/* A later row of the same target wins: for npm key by key, and otherwise as a whole. */
static void read_files(const Plan *plan, json_t *found)
{
	for (size_t i = 0; i < G_N_ELEMENTS(files); i++) {
		g_autofree char *source = source_of(plan, i);
		g_autofree char *text = read_whole(found, source);

		json_object_update_missing_new(json_object_get(found, "files"),
		                               json_pack("{s:n}", files[i].target));
		if (!text)
			continue;

		g_autofree char *kept = g_str_has_suffix(source, ".xml")
		                                ? xml_without_logins(text)
		                                : settings_without_logins(text);
		const char *earlier =
			text_equal(files[i].target, ".npmrc")
				? json_get_text(json_object_get(found, "files"), ".npmrc")
				: NULL;
		g_autofree char *whole = g_strconcat(earlier ?: "", kept, NULL);

		add_file(found, files[i].target, whole);
		add_certificates(plan, found, kept);
	}
}

static void pin_pnpm_store(const Plan *plan, json_t *found)
{
	static const char *const forms[][3] = { { ".config/pnpm/rc", "store-dir", "=" },
		                                { ".config/pnpm/config.yaml", "storeDir", ": " } };
	g_autofree char *store = pnpm_store(plan);

	if (!store || (!plan->namespaces && !plan_lets_tools_write(plan, store)))
		return;
	for (size_t i = 0; i < G_N_ELEMENTS(forms); i++) {
		const char *own = json_get_text(json_object_get(found, "files"), forms[i][0]) ?: "";
		g_autofree char *text =
			g_strconcat(own, forms[i][1], forms[i][2], store, "\n", NULL);

		if (!strstr(own, forms[i][1]))
			add_file(found, forms[i][0], text);
	}
}

static bool is_listed(const char *const *patterns, const char *key)
{
	for (; *patterns; patterns++)
		if (fnmatch(*patterns, key, FNM_CASEFOLD) == 0)
			return true;
	return false;
}

/* They are of no use without the user's ssh-agent. */
static bool needs_ssh(const char *key, const char *value)
{
	return is_listed(WORDS("url.*@*:*.*insteadof", "url.ssh:*", "user.signingkey"), key) ||
	       (text_equal(key, "core.sshcommand") && g_str_has_prefix(value, "ssh "));
}

static bool stays_outside(const Plan *plan, const char *key, const char *value)
{
	const char *const *unwanted = WORDS(
		/* They hold a login or fetch one. */
		"credential.*", "http.*sslcert", "*.proxy", "core.sshcommand", "core.gitproxy",
		"sendemail.*", "imap.*", "gpg.*program",
		/* What they name has been read already, or is a daemon of the host's. */
		"include.*", "includeif.*", "core.excludesfile", "core.fsmonitor", "maintenance.*",
		"safe.directory");
	g_autofree char *plain_key = urls_without_logins(key),
			*plain_value = urls_without_logins(value);
	bool is_unwanted = is_listed(unwanted, key) ||
	                   (!g_str_has_prefix(key, "alias.") && names_login(strrchr(key, '.')));

	return (needs_ssh(key, value) ? !plan->network.ssh_agent : is_unwanted) ||
	       !text_equal(plain_key, key) || !text_equal(plain_value, value) || holds_login(key) ||
	       holds_login(value);
}

static void append_quoted(GString *out, const char *text, size_t length)
{
	g_string_append_c(out, '"');
	for (size_t i = 0; i < length; i++)
		if (text[i] == '\n')
			g_string_append(out, "\\n");
		else
			g_string_append_printf(out, strchr("\"\\", text[i]) ? "\\%c" : "%c",
			                       text[i]);
	g_string_append_c(out, '"');
}

static void append_setting(GString *out, const char *key, const char *value)
{
	const char *first = strchr(key, '.'), *last = strrchr(key, '.');

	g_string_append_printf(out, "[%.*s", (int)(first - key), key);
	if (first != last)
		append_quoted(g_string_append_c(out, ' '), first + 1, last - first - 1);
	g_string_append_printf(out, "]\n\t%s = ", last + 1);
	append_quoted(out, value, strlen(value));
	g_string_append_c(out, '\n');
}

/* git itself is asked, since includes can make the answer depend on the folder. */
static GString *ask_git(const Plan *plan, const char *folder)
{
	g_autoptr(GString) answer = g_string_new(NULL);
	int ends[2], status = -1;

	if (pipe2(ends, O_CLOEXEC) < 0)
		return NULL;

	pid_t git = vfork(); // NOLINT(clang-analyzer-security.insecureAPI.vfork)

	if (git == 0) {
		alarm(GIT_PATIENCE_SECONDS); // NOLINT(clang-analyzer-unix.Vfork)
		dup2(ends[1], STDOUT_FILENO);
		dup2(open("/dev/null", O_WRONLY | O_CLOEXEC), STDERR_FILENO);
		execl(plan->git, "git", "-C", folder, "config", "--list", "--show-scope", "-z",
		      NULL);
		_exit(EXIT_FAILED);
	}
	if (git < 0)
		return NULL;
	close(ends[1]);
	while (read_some(ends[0], answer, BUFSIZ) > 0)
		continue;
	close(ends[0]);
	return waitpid(git, &status, 0) == git && status == 0 ? g_steal_pointer(&answer) : NULL;
}

static bool is_on(const char *value)
{
	return !is_listed(WORDS("false", "no", "off", "0", ""), value);
}

/* `key` is followed by a line feed and its value, if it has one. */
static void take_git_setting(const Plan *plan, json_t *found, GString *out, const char *scope,
                             char *key)
{
	char *end = strchr(key, '\n');
	const char *value = end ? end + 1 : "true";

	if (end)
		*end = '\0';

	bool is_path = is_listed(WORDS("core.hookspath", "commit.template", "init.templatedir",
	                               "*file", "http.*sslca*"),
	                         key);

	if (is_listed(WORDS("commit.gpgsign", "tag.gpgsign"), key))
		json_object_set_new(json_object_get(found, "signs"), key,
		                    json_boolean(is_on(value)));
	if (text_equal(key, "gpg.format"))
		json_object_set_new(found, "signs_by_ssh", json_boolean(text_equal(value, "ssh")));
	/* A tool can write the repository's own settings, so nothing is shown on their word. */
	if (!strchr(key, '.') || !g_strv_contains(WORDS("system", "global"), scope)) {
		if (is_path || is_listed(WORDS("include*.path"), key))
			json_object_set_new(json_object_get(found, "local"), key,
			                    json_from_text(value));
		return;
	}
	if (text_equal(key, "core.excludesfile"))
		json_object_set_new(
			found, "excludes",
			json_from_text(g_str_has_prefix(value, "~/") ? value + 2 : value));
	if (stays_outside(plan, key, value))
		return;

	/* Under Landlock alone, ~ is another folder. */
	g_autofree char *full = is_path && g_str_has_prefix(value, "~/")
	                                ? g_build_filename(plan->home, value + 2, NULL)
	                                : NULL;

	if (is_path || (text_equal(key, "user.signingkey") && g_str_has_suffix(value, ".pub")))
		add_path(plan, found, value);
	append_setting(out, key, full ?: value);
}

static void read_git(const Plan *plan, json_t *found)
{
	g_autoptr(GString) out = g_string_new(NULL);
	g_autoptr(GString) answer = plan->git ? ask_git(plan, plan->workspace) ?: ask_git(plan, "/")
	                                      : g_string_new(NULL);

	if (!answer)
		json_object_set_new(
			found, "trouble",
			json_string(
				"Your git settings are left out, since `git config --list` fails"));
	for (char *scope = answer ? answer->str : ""; *scope;) {
		char *key = strchr(scope, '\0') + 1, *next = strchr(key, '\0') + 1;

		take_git_setting(plan, found, out, scope, key);
		scope = next;
	}
	/* In a shared workspace the repository belongs to someone else, and the jail is the guard.
	 */
	append_setting(out, "safe.directory", "*");
	append_setting(out, "gc.worktreePruneExpire", "never");
	add_file(found, ".gitconfig", out->str);

	const char *const lists[][2] = { { GIT_IGNORE_FILE,
		                           json_get_text(found, "excludes") ?: GIT_IGNORE_FILE },
		                         { ".config/git/attributes", ".config/git/attributes" } };

	for (size_t i = 0; i < G_N_ELEMENTS(lists); i++) {
		g_autofree char *source = in_users_home(plan, lists[i][1]);
		g_autofree char *text = read_whole(found, source);

		add_file(found, lists[i][0], text ?: "");
	}
}

bool preferences_begin(const Plan *plan, struct preferences *preferences, GError **error)
{
	cpu_set_t elsewhere = other_processors();
	int ends[2];

	if (pipe2(ends, O_CLOEXEC) < 0)
		return failure_errno(error, "cannot make a pipe");

	auto_fd int reading = ends[0];
	auto_fd int writing = ends[1];

	if ((preferences->reader = fork()) < 0)
		return failure_errno(error, "cannot start a process");
	if (preferences->reader == 0) {
		json_t *found = json_pack("{s:{}, s:[], s:{}, s:{}, s:{}, s:[]}", "files", "paths",
		                          "local", "signs", "etc", "left_out");

		signal(SIGCHLD, SIG_DFL);
		setrlimit(RLIMIT_CPU, &(struct rlimit){ MOST_CPU_SECONDS, MOST_CPU_SECONDS });
		read_git(plan, found);
		read_files(plan, found);
		pin_pnpm_store(plan, found);
		if (plan->network.ssh_agent)
			ssh_read_settings(plan, found);
		_exit(json_write_line(writing, found) ? EXIT_DONE : EXIT_FAILED);
	}
	sched_setaffinity(preferences->reader, sizeof elsewhere, &elsewhere);
	preferences->fd = g_steal_fd(&reading);
	return true;
}

static bool is_there(Plan *plan, const char *path)
{
	return plan_shows(plan, path) ||
	       (path_is_within(path, plan->home) && path[strlen(plan->home)] &&
	        json_get_text(plan->home_files, path + strlen(plan->home) + 1));
}

static void tell_if_missing(Plan *plan, const char *key, const char *value)
{
	g_autofree char *dot_git = g_build_filename(plan->top, ".git", NULL);
	g_autofree char *path =
		g_str_has_prefix(value, "~/")
			? g_canonicalize_filename(value + 2, plan->home)
			: g_canonicalize_filename(
				  value, g_str_has_prefix(key, "include") ? dot_git : plan->top);

	if (!is_there(plan, path))
		plan_tell(
			plan, GIT_WRITES, "jail.read",
			plan_leave_out(
				plan,
				"git goes without %s, which the repository's %s names, since the jail does not show it",
				path, key));
}

bool preferences_finish(Plan *plan, const struct preferences *preferences, GError **error)
{
	g_autoptr(FILE) from_reader = fdopen(preferences->fd, "r");
	json_auto_t *found = json_loadf(from_reader, 0, NULL);
	const char *key;
	json_t *value;
	int status = 0;
	size_t i;

	waitpid(preferences->reader, &status, 0);
	if (!found)
		return failure(
			error, "cannot read the user's settings for git and package managers%s",
			WTERMSIG(status) == SIGKILL
				? ": it takes too long; look for a file with a very long line"
				: "");
	json_object_update(plan->home_files, json_object_get(found, "files"));
	json_object_foreach (json_object_get(found, "signs"), key, value)
		plan->signs_commits |= json_is_true(value);
	if (plan->network.ssh_agent && json_is_true(json_object_get(found, "signs_by_ssh")))
		plan->signs_commits = false;
	json_object_update(plan->etc_files, json_object_get(found, "etc"));
	json_array_foreach (json_object_get(found, "left_out"), i, value)
		plan_leave_out(plan, "%s", json_as_text(value));
	if (json_get_text(found, "trouble"))
		plan_tell(plan, "git", "jail.read",
		          plan_leave_out(plan, "%s", json_get_text(found, "trouble")));
	json_array_foreach (json_object_get(found, "paths"), i, value) {
		const char *path = json_as_text(value);

		g_ptr_array_add(plan->named_files, g_strdup(path));
		if (access(path, F_OK) == 0 && !is_there(plan, path) && !plan_show(plan, path))
			plan_leave_out(plan,
			               "Your settings name %s, which lies among private files",
			               path);
	}
	json_object_foreach (json_object_get(found, "local"), key, value)
		tell_if_missing(plan, key, json_as_text(value) ?: "");
	return true;
}
