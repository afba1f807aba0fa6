#include "toolworker/host/launcher/ssh.h"

#include "common/text.h"
#include "toolworker/host/launcher/exposing.h"

#define BLANKS " \t\r"

enum {
	LARGEST_FILE = 4 << 20,
	MOST_INCLUDED = 64, /* further files are left out, and `doctor` says so */
};

/* They say where to connect, as whom, with which key, and whom to trust. */
static const char harmless[] =
	" host match hostname user port addressfamily hostkeyalias proxyjump"
	" identityfile identitiesonly certificatefile preferredauthentications pubkeyauthentication"
	" stricthostkeychecking userknownhostsfile globalknownhostsfile revokedhostkeys"
	" ciphers macs kexalgorithms hostkeyalgorithms casignaturealgorithms requiredrsasize"
	" pubkeyacceptedalgorithms pubkeyacceptedkeytypes"
	" compression connecttimeout connectionattempts serveraliveinterval serveralivecountmax"
	" loglevel ";

/* The user's settings, or the system's. */
struct source {
	const Plan *plan;
	const char *folder, *target; /* on the host; and as a prefix of the keys of `files` */
	json_t *files, *left_out;
	int included;
};

bool plan_ssh_agent(Plan *plan, const Config *config, GError **error)
{
	const char *address = text_from_environment("SSH_AUTH_SOCK");

	if (text_equal(config->network.ssh_agent, "off"))
		return true;
	if (!address) {
		plan_leave_out(
			plan,
			"network.ssh_agent is off, since the toolworker was started without $SSH_AUTH_SOCK");
		return true;
	}

	g_autofree char *trusted = plan_resolve(plan, address);

	/* With its links, since tmux users and others point one at each new agent. */
	plan->network.ssh_agent = trusted ? g_strdup(address) : NULL;
	return trusted ||
	       failure(error,
	               "network.ssh_agent: $SSH_AUTH_SOCK must be an absolute path where tools cannot write");
}

char *ssh_line_split(const char *line, const char **arguments)
{
	const char *start = line + strspn(line, BLANKS), *end = start + strcspn(start, BLANKS "=");

	*arguments = end + strspn(end, BLANKS "=");
	return end > start && *start != '#' ? g_ascii_strdown(start, end - start) : NULL;
}

bool ssh_line_is_harmless(const char *keyword, const char *arguments)
{
	g_autofree char *word = g_strdup_printf(" %s ", keyword);

	return strstr(harmless, word) &&
	       !(text_equal(keyword, "match") &&
	         g_regex_match_simple("\\bexec\\b", arguments, G_REGEX_CASELESS | G_REGEX_RAW, 0));
}

static void G_GNUC_PRINTF(2, 3) leave_out(const struct source *source, const char *format, ...)
{
	g_autofree char *text = FORMAT_ARGUMENTS(format);

	json_array_append_new(source->left_out, json_from_text(text));
}

/* A tool that can write a link on the way to it could make it any file. */
static char *read_trusted(const struct source *source, const char *path)
{
	g_autofree char *real = plan_resolve(source->plan, path);
	g_autofree char *text = real ? read_start(real, LARGEST_FILE + 1) : NULL;
	bool is_cut = text && strlen(text) > LARGEST_FILE;

	if (!real)
		leave_out(source, "%s is left out, since tools can change it", path);
	if (is_cut)
		leave_out(source, "%s is left out, since it is over %d MiB", path,
		          LARGEST_FILE >> 20);
	return wipe_if_key(text) || is_cut ? NULL : g_steal_pointer(&text);
}

static void add_file(const struct source *source, const char *name, const char *text)
{
	g_autofree char *target = g_build_filename(source->target, name, NULL);

	json_object_set_new(source->files, target, json_from_text(text));
}

static void copy_config(struct source *source, const char *path, const char *name);

/* Each stays a file of its own, since a Host line reaches to the end of its file. */
static void copy_included(struct source *source, const char *arguments, GString *out)
{
	g_auto(GStrv) patterns = NULL;

	g_shell_parse_argv(arguments, NULL, &patterns, NULL);
	for (char **pattern = patterns; pattern && *pattern; pattern++) {
		bool is_in_home = g_str_has_prefix(*pattern, "~/");
		g_auto(GStrv) paths = paths_matching(is_in_home         ? source->plan->home
		                                     : **pattern == '/' ? ""
		                                                        : source->folder,
		                                     *pattern + is_in_home);

		for (char **path = paths; *path && source->included < MOST_INCLUDED; path++) {
			g_autofree char *name = g_strdup_printf("included-%d", ++source->included);

			copy_config(source, *path, name);
			g_string_append_printf(out, "Include %s\n", name);
			if (source->included == MOST_INCLUDED)
				leave_out(source,
				          "ssh's settings are read from %d included files at most",
				          MOST_INCLUDED);
		}
	}
}

static void copy_config(struct source *source, const char *path, const char *name)
{
	g_autofree char *text = read_trusted(source, path);
	g_auto(GStrv) lines = g_strsplit(text_skip_bom(text ?: ""), "\n", -1);
	g_autoptr(GString) out = g_string_new(NULL);

	for (char **line = lines; *line; line++) {
		const char *arguments;
		g_autofree char *keyword = ssh_line_split(g_strchomp(*line), &arguments);
		bool is_match = text_equal(keyword, "match");

		if (!keyword)
			continue;
		if (text_equal(keyword, "include"))
			copy_included(source, arguments, out);
		else if (ssh_line_is_harmless(keyword, arguments))
			g_string_append_printf(out, "%s\n", *line);
		else if (is_match || text_equal(keyword, "proxycommand")) {
			/* What followed a Match must not fall to the block before it. */
			g_string_append(out, is_match ? "Host !*\n" : "");
			leave_out(source, "A %s in %s is left out, since it runs a program",
			          is_match ? "Match exec" : "ProxyCommand", path);
		}
	}
	add_file(source, name, out->str);
}

static void copy_folder(struct source *source, const char *config, const char *public)
{
	g_autofree char *path = g_build_filename(source->folder, config, NULL);
	g_auto(GStrv) paths = paths_matching(source->folder, public);

	copy_config(source, path, config);
	for (char **each = paths; *each; each++) {
		g_autofree char *text = read_trusted(source, *each);

		if (text)
			add_file(source, *each + strlen(source->folder), text);
	}
}

/* Given the public half of a key, ssh and ssh-keygen look for the rest in the agent. The system's
 * files are copied too, since ssh refuses one whose owner the jail does not know. */
void ssh_read_settings(const Plan *plan, json_t *found)
{
	g_autofree char *own = g_build_filename(plan->home, ".ssh", NULL);
	json_t *left_out = json_object_get(found, "left_out");

	copy_folder(
		&(struct source){ plan, own, ".ssh", json_object_get(found, "files"), left_out },
		"config", "{*.pub,*/*.pub,known_hosts,known_hosts[_2-]*,allowed_signers}");
	copy_folder(&(struct source){ plan, "/etc/ssh", "/etc/ssh", json_object_get(found, "etc"),
	                              left_out },
	            "ssh_config", "ssh_known_hosts*");
}
