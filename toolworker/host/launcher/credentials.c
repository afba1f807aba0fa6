#include "toolworker/host/launcher/credentials.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "common/files.h"
#include "common/scope.h"
#include "common/text.h"
#include "toolworker/host/launcher/environment.h"
#include "toolworker/host/launcher/exposing.h"
#include "toolworker/host/launcher/trust.h"

#define INJECTOR "libexec/agentd-injector"

enum {
	MOST_CREDENTIALS = 64, /* more are an error at the start */
	HTTPS_PORT = 443,
};

/* The environment as it was when the first credential was met. It lasts through reloads. */
static struct {
	int file;
	GHashTable *names; /* of the variables that were not empty */
} kept = { -1 };

int credentials_environment(void)
{
	return kept.file;
}

static bool keep_environment(GError **error)
{
	if (kept.names)
		return true;
	if ((kept.file = memfd_create("environment", MFD_CLOEXEC)) < 0)
		return failure_errno(error, "cannot keep the environment");
	kept.names = g_hash_table_new(g_str_hash, g_str_equal);
	for (char **entry = environ; entry && *entry; entry++) {
		size_t length = strcspn(*entry, "=");

		if (!write_all(kept.file, *entry, strlen(*entry) + 1))
			return failure_errno(error, "cannot keep the environment");
		if ((*entry)[length] && (*entry)[length + 1])
			g_hash_table_add(kept.names, g_strndup(*entry, length));
	}
	return true;
}

static bool check_each(const char *key, const char *const *entries, const char *pattern,
                       const char *example, GError **error)
{
	for (; *entries; entries++)
		if (!g_regex_match_simple(pattern, *entries, G_REGEX_RAW | G_REGEX_DOLLAR_ENDONLY,
		                          0))
			return failure(error, "%s: '%.80s' is not %s", key, *entries, example);
	return true;
}

static bool check_section(const struct credential_section *section, GError **error)
{
	struct endpoint endpoint;

	if (!*section->hosts || !section->variable)
		return failure(error, "it needs %s", *section->hosts ? "a variable" : "hosts");
	if (section->file && section->command)
		return failure(error, "give a file or a command, not both");
	for (const char *const *host = section->hosts; *host; host++)
		if (!endpoint_parse(*host, &endpoint))
			return failure(error, "hosts: '%.80s' is not HOST or HOST:PORT%s", *host,
			               strchr(*host, '*')
			                       ? "; a secret goes only to hosts that are named"
			                       : "");
	/* It is not quoted, in case it is the secret itself. */
	if (!g_regex_match_simple("^[A-Za-z_]\\w*$", section->variable, G_REGEX_RAW, 0))
		return failure(error, "variable must be a name, such as GH_TOKEN");
	return check_each("methods", section->methods, "^[A-Z-]+$",
	                  "a method in capitals, such as GET", error) &&
	       check_each("paths", section->paths, "^/[!-~]*$", "a path that begins with /",
	                  error) &&
	       check_each("headers", section->headers, "^[-\\w]+$", "a header's name", error);
}

bool credentials_begin(Plan *plan, const Config *config, GError **error)
{
	g_autoptr(GHashTable) variables = g_hash_table_new(g_str_hash, g_str_equal);

	if (config->credential->len > MOST_CREDENTIALS)
		return failure(error, "the limit is %d [credential] sections", MOST_CREDENTIALS);
	for (size_t i = 0; i < config->credential->len; i++) {
		const struct credential_section *section = config->credential->pdata[i];

		if (!kept.names && environment_is_shed() && !section->file)
			return failure(
				error,
				"[credential %s] needs a restart, since the toolworker did not keep its environment",
				section->name);
		if (!check_section(section, error) ||
		    !(g_hash_table_add(variables, (char *)section->variable) ||
		      failure(error, "another credential has the variable %s",
		              section->variable)) ||
		    !keep_environment(error))
			return failure_within(error, "[credential %s]", section->name);

		char *value = getenv(section->variable);

		if (value)
			explicit_bzero(value, strlen(value));
		unsetenv(section->variable);
		if (section->file)
			g_ptr_array_add(plan->private_paths, path_resolve(section->file));
	}
	return true;
}

/* Whether a tool could choose what is found there. */
static bool is_in_reach(const Plan *plan, const char *path)
{
	g_autofree char *trusted = plan_resolve(plan, path);

	return *path == '/' && !trusted;
}

/* What a word of a command would name, or null. The command runs in the root folder. */
static char *as_path(const Plan *plan, const char *word)
{
	for (const char *const *home = WORDS("~/", "$HOME/", "${HOME}/"); *home; home++)
		if (g_str_has_prefix(word, *home))
			return g_build_filename(plan->home, word + strlen(*home), NULL);
	return strchr(word, '/') ? g_build_filename("/", word, NULL) : NULL;
}

static bool check_source(const Plan *plan, const struct credential_section *section, GError **error)
{
	g_auto(GStrv) words = g_strsplit_set(section->command ?: "", " \t\"'<=(;|&)", -1);

	if (section->file && is_in_reach(plan, section->file))
		return failure(error, "tools can change where %s leads", section->file);
	for (char **word = words; *word; word++) {
		g_autofree char *path = as_path(plan, *word);

		if (path && is_in_reach(plan, path))
			return failure(error,
			               "its command runs outside the jail, and tools can change %s",
			               path);
	}
	return true;
}

static void set(Plan *plan, const char *name, const char *value)
{
	plan->environment = g_environ_setenv(plan->environment, name, value, true);
}

static void set_for_git(Plan *plan, const char *host, const char *key, const char *value)
{
	int count = (int)g_ascii_strtoll(
		g_environ_getenv(plan->environment, "GIT_CONFIG_COUNT") ?: "", NULL, 10);
	g_autofree char *setting = g_strdup_printf("credential.https://%s.%s", host, key);
	g_autofree char *key_name = g_strdup_printf("GIT_CONFIG_KEY_%d", count);
	g_autofree char *value_name = g_strdup_printf("GIT_CONFIG_VALUE_%d", count);
	g_autofree char *more = g_strdup_printf("%d", count + 1);

	set(plan, key_name, setting);
	set(plan, value_name, value);
	set(plan, "GIT_CONFIG_COUNT", more);
}

/* git gives the placeholder as a password, where a host asks for one. A user in the URL outranks
 * this one, which is GitHub's; most hosts take any. */
static void teach_git(Plan *plan, const char *host, const char *placeholder)
{
	g_autofree char *helper = g_strdup_printf("!f() { echo password=%s; }; f", placeholder);

	set_for_git(plan, host, "username", "x-access-token");
	set_for_git(plan, host, "helper", helper);
}

static json_t *list_of(const char *const *words)
{
	json_t *list = json_array();

	for (; *words; words++)
		json_array_append_new(list, json_from_text(*words));
	return list;
}

/* Without a final slash, each covers itself and what is below it. */
static json_t *list_paths(const char *const *paths)
{
	json_t *list = json_array();

	for (; *paths; paths++)
		json_array_append_new(
			list, json_stringn(*paths, strlen(*paths) - g_str_has_suffix(*paths, "/")));
	return list;
}

static void add_hosts(GStrvBuilder *hosts, const struct credential_section *section)
{
	struct endpoint endpoint;

	for (const char *const *entry = section->hosts; *entry && endpoint_parse(*entry, &endpoint);
	     entry++) {
		endpoint.port = endpoint.port ?: HTTPS_PORT;

		g_autofree char *host = endpoint_text(&endpoint);

		g_strv_builder_add(hosts, host);
	}
}

char **credentials_hosts(const Config *config)
{
	g_autoptr(GStrvBuilder) hosts = g_strv_builder_new();

	for (size_t i = 0; i < config->credential->len; i++)
		add_hosts(hosts, config->credential->pdata[i]);
	return g_strv_builder_end(hosts);
}

/* The same in every run, since programs store it. The dots keep one from being part of another. */
static void add_credential(Plan *plan, const struct credential_section *section, json_t *list)
{
	g_autofree char *placeholder = g_strdup_printf("agentd.%s.placeholder", section->name);
	g_autoptr(GStrvBuilder) builder = g_strv_builder_new();

	add_hosts(builder, section);

	g_auto(GStrv) hosts = g_strv_builder_end(builder);

	set(plan, section->variable, placeholder);
	for (char **host = hosts; *host; host++)
		teach_git(plan, *host, placeholder);
	json_array_append_new(
		list, json_pack("{s:s, s:s, s:s, s:o*, s:o*, s:o, s:o, s:o, s:o}", "name",
	                        section->name, "placeholder", placeholder, "variable",
	                        section->variable, "file", json_from_text(section->file), "command",
	                        json_from_text(section->command), "hosts",
	                        list_of((const char *const *)hosts), "methods",
	                        list_of(section->methods), "paths", list_paths(section->paths),
	                        "headers", list_of(section->headers)));
}

/* It is run later, outside the jail. A user's own toolworker may lie anywhere. */
static char *find_injector(const Plan *plan, GError **error)
{
	g_autofree char *self = g_file_read_link("/proc/self/exe", NULL);
	g_autofree char *prefix = g_canonicalize_filename("../..", self ?: "/");

	for (const char *const *each = WORDS(prefix, "/usr/local", "/usr"); *each; each++) {
		g_autofree char *path = g_build_filename(*each, INJECTOR, NULL);

		if (access(path, X_OK) == 0 && !is_in_reach(plan, path))
			return g_steal_pointer(&path);
	}
	failure(error, "credentials need %s/" INJECTOR ", where tools cannot write", prefix);
	return NULL;
}

/* The certificates that decide whether a host gets a secret. */
static const char *find_bundle(const Plan *plan, GError **error)
{
	const char *bundle = text_from_environment("SSL_CERT_FILE");

	for (const char *const *usual =
	             WORDS("/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
	                   "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem");
	     *usual && !bundle; usual++)
		bundle = access(*usual, R_OK) == 0 ? *usual : NULL;
	if (!bundle)
		failure(error,
		        "credentials need certificates to trust: install ca-certificates, or set SSL_CERT_FILE");
	else if (*bundle != '/' || is_in_reach(plan, bundle))
		failure(error,
		        "with credentials, SSL_CERT_FILE must be an absolute path where tools cannot write");
	else if (access(bundle, R_OK) < 0)
		failure_errno(error, "SSL_CERT_FILE: %s", bundle);
	else
		return bundle;
	return NULL;
}

/* Has the injector add a certificate and its key to its settings. Gives the CA's. */
static bool certify(const struct network *network, GString *ca, GError **error)
{
	int ends[2];
	pid_t pid;

	if (pipe2(ends, O_CLOEXEC) < 0)
		return failure_errno(error, "cannot make a pipe");

	auto_fd int reading = ends[0], writing = ends[1];

	if (!g_spawn_async_with_fds("/", (char **)WORDS(network->injector, "--certify"), NULL,
	                            G_SPAWN_DO_NOT_REAP_CHILD, NULL, NULL, &pid,
	                            network->injector_settings, writing, -1, error))
		return false;
	release_fd(&writing);
	while (read_some(reading, ca, BUFSIZ) > 0)
		continue;
	waitpid(pid, NULL, 0);
	return ca->len > 0 || failure(error, "%s made no certificate", network->injector);
}

bool credentials_finish(Plan *plan, const Config *config, GError **error)
{
	struct network *network = &plan->network;
	json_auto_t *list = json_array();
	g_autoptr(GString) ca = g_string_new(NULL);
	g_autoptr(GStrvBuilder) hosts = g_strv_builder_new();
	const char *bundle;

	for (size_t i = 0; i < config->credential->len; i++) {
		const struct credential_section *section = config->credential->pdata[i];

		if (!check_source(plan, section, error))
			return failure_within(error, "[credential %s]", section->name);
		if (section->file || section->command ||
		    g_hash_table_contains(kept.names, section->variable)) {
			add_credential(plan, section, list);
			add_hosts(hosts, section);
		} else {
			plan_leave_out(
				plan,
				"[credential %s] is off, since the toolworker was started without $%s",
				section->name, section->variable);
		}
	}
	if (json_array_size(list) == 0)
		return true;
	network->credential_hosts = g_strv_builder_end(hosts);
	if (!(bundle = find_bundle(plan, error)) ||
	    !(network->injector = find_injector(plan, error)))
		return false;
	if ((network->injector_settings = memfd_create("injector", MFD_CLOEXEC)) < 0 ||
	    !json_write_line(network->injector_settings,
	                     json_pack("{s:O, s:o, s:o}", "credentials", list, "bundle",
	                               json_from_text(bundle), "hosts",
	                               list_of((const char *const *)network->credential_hosts))))
		return failure_errno(error, "cannot write the injector's settings");
	if (!certify(network, ca, error))
		return false;
	trust_in_jail(plan, ca->str, bundle);
	return true;
}

/* A credential's command runs outside the jail, so PATH and its like must not lead to tools' work.
 */
static char *without_reachable_paths(const Plan *plan, const char *entry)
{
	size_t start = MIN(strcspn(entry, "=") + 1, strlen(entry));
	g_auto(GStrv) parts = g_strsplit(entry + start, ":", -1);
	g_autoptr(GPtrArray) safe = g_ptr_array_new_null_terminated(1, NULL, true);

	for (char **part = parts; *part; part++)
		if (!is_in_reach(plan, *part))
			g_ptr_array_add(safe, *part);

	g_autofree char *value = g_strjoinv(":", (char **)safe->pdata);

	return g_strdup_printf("%.*s%s", (int)start, entry, value);
}

void become_injector(const Plan *plan, int proxy)
{
	struct pollfd need = { proxy, POLLIN };

	if (TEMP_FAILURE_RETRY(poll(&need, 1, -1)) < 0 || need.revents & POLLHUP)
		_exit(EXIT_DONE);

	GMappedFile *file = g_mapped_file_new_from_fd(kept.file, false, NULL);
	const char *entries = file ? g_mapped_file_get_contents(file) : NULL;
	GStrvBuilder *environment = g_strv_builder_new();
	sigset_t none;

	for (size_t at = 0; entries && at < g_mapped_file_get_length(file);
	     at += strlen(entries + at) + 1)
		g_strv_builder_add(environment, without_reachable_paths(plan, entries + at));
	sigemptyset(&none);
	if (sigprocmask(SIG_SETMASK, &none, NULL) == 0 && chdir("/") == 0 &&
	    dup2(plan->network.injector_settings, STDIN_FILENO) >= 0 &&
	    dup2(proxy, STDOUT_FILENO) >= 0)
		execve(plan->network.injector, (char **)WORDS(plan->network.injector),
		       g_strv_builder_end(environment));
	report("cannot run %s: %s", plan->network.injector, g_strerror(errno));
	_exit(EXIT_FAILED);
}
