#include "agentctl/exec/profile.h"

#include "agentctl/embed.h"
#include "common/files.h"
#include "common/keyfile.h"
#include "common/text.h"

#define OWN "profile" /* the section that is no part of agentd.conf */
#define CREDENTIAL "credential "

EMBED(claude_profile, "exec/profiles/claude.conf");
EMBED(codex_profile, "exec/profiles/codex.conf");
EMBED(gemini_profile, "exec/profiles/gemini.conf");
EMBED(opencode_profile, "exec/profiles/opencode.conf");

static const struct {
	const char *name, *text;
} built_in[] = {
	{ "claude", claude_profile },
	{ "codex", codex_profile },
	{ "gemini", gemini_profile },
	{ "opencode", opencode_profile },
};

struct Profile {
	char *name;
	json_t *sections; /* of keys and values; null if no profile was found */
};

static bool check_key(Config *scratch, const char *section, const char *key, const char *value,
                      GError **error)
{
	g_autofree char *name = g_strconcat(section, ".", key, NULL);

	if (text_equal(section, OWN))
		return g_strv_contains(WORDS("program", "arguments"), key) ||
		       failure(error, "unknown key %s; [" OWN "] has program and arguments", name);
	/* The rest reaches the toolworker on its command line, which other users can read. */
	if (text_equal(name, "network.upstream"))
		return failure(error, "%s may hold a password, so put it in agentd.conf", name);
	return config_set(scratch, name, value, error);
}

/* Takes `parsed`, which may be null. Key by key, it overrides what came before. */
static bool add_file(Profile *profile, GKeyFile *parsed, const char *origin, GError **error)
{
	g_autoptr(GKeyFile) file = parsed;
	g_autoptr(Config) scratch = file ? config_load(&(struct options){ 0 }, error) : NULL;

	if (!scratch)
		return false;

	g_auto(GStrv) sections = g_key_file_get_groups(file, NULL);

	if (!profile->sections)
		profile->sections = json_pack("{s:{s:s}, s:{s:s}}", OWN, "program", profile->name,
		                              "jail", "home_name", profile->name);
	for (char **section = sections; *section; section++) {
		g_auto(GStrv) keys = g_key_file_get_keys(file, *section, NULL, NULL);

		if (!json_object_get(profile->sections, *section))
			json_object_set_new(profile->sections, *section, json_object());
		for (char **key = keys; *key; key++) {
			g_autofree char *value = g_key_file_get_value(file, *section, *key, NULL);

			if (!check_key(scratch, *section, *key, value, error))
				return failure_within(error, "%s", origin);
			json_object_set_new(json_object_get(profile->sections, *section), *key,
			                    json_from_text(g_strstrip(value)));
		}
	}
	return true;
}

/* A repository of dot files may well be the workspace. */
static bool check_place(const struct cli *cli, const char *path, GError **error)
{
	g_autofree char *real = path_resolve(path);
	bool is_in_reach = path_is_within(real, cli->workspace);

	for (const char *const *folder = cli->config->jail.write; *folder; folder++) {
		g_autofree char *writable = path_resolve(*folder);

		is_in_reach |= path_is_within(real, writable);
	}
	return !is_in_reach ||
	       failure(error, "cannot use %s as a profile: tools can write to %s", path, real);
}

static bool add_files(Profile *profile, const struct cli *cli, GError **error)
{
	for (size_t i = 0; i < G_N_ELEMENTS(built_in); i++) {
		const char *name = built_in[i].name, *text = built_in[i].text;

		if (text_equal(name, profile->name) &&
		    !add_file(profile, keyfile_parse(name, text, strlen(text), error), name, error))
			return false;
	}
	for (const char *const *folder = cli->config->folders; *folder; folder++) {
		g_autofree char *path =
			g_strdup_printf("%s/profiles/%s.conf", *folder, profile->name);

		if (file_may_exist(path) &&
		    !(check_place(cli, path, error) &&
		      add_file(profile, keyfile_load(path, error), path, error)))
			return false;
	}
	return true;
}

Profile *profile_load(const struct cli *cli, const char *name, const char *program, GError **error)
{
	g_autoptr(Profile) profile = g_new0(Profile, 1);

	profile->name = name ? g_strdup(name) : g_path_get_basename(program);
	if (text_equal(name, "none"))
		return g_steal_pointer(&profile);
	if (config_is_name(profile->name) && !add_files(profile, cli, error))
		return NULL;
	if (profile->sections || !name)
		return g_steal_pointer(&profile);
	failure(error, "there is no profile '%s', built in or in %s/profiles", name,
	        cli->config->folders[1]);
	return NULL;
}

void profile_free(Profile *profile)
{
	json_decref(profile->sections);
	g_free(profile->name);
	g_free(profile);
}

static const char *value_of(const Profile *profile, const char *section, const char *key)
{
	return json_get_text(json_object_get(profile->sections, section), key);
}

static char **list_of(const Profile *profile, const char *section, const char *key)
{
	g_auto(GStrv) items = g_strsplit(value_of(profile, section, key) ?: "", ";", -1);
	g_autoptr(GStrvBuilder) list = g_strv_builder_new();

	for (char **item = items; *item; item++)
		if (*g_strstrip(*item))
			g_strv_builder_add(list, *item);
	return g_strv_builder_end(list);
}

static bool reload(struct cli *cli, GError **error)
{
	Config *config = config_load(&cli->options, error);

	if (!config)
		return false;
	config_free(cli->config);
	cli->config = config;
	return true;
}

/* The user's own [credential] for the same secret is the one that counts. */
static bool is_superseded(const Profile *profile, const char *section, const Config *config)
{
	for (size_t i = 0; g_str_has_prefix(section, CREDENTIAL) && i < config->credential->len;
	     i++) {
		const struct credential_section *own = config->credential->pdata[i];

		if (text_equal(own->name, section + strlen(CREDENTIAL)) ||
		    text_equal(own->variable, value_of(profile, section, "variable")))
			return true;
	}
	return false;
}

/* A list adds to the configured one, and a variable that is named later wins. Any other key gives
 * way to a -o. */
static void override(struct cli *cli, const char *name, const char *value)
{
	g_autofree char *prefix = g_strconcat(name, "=", NULL);

	for (const struct key *key = config_keys; key->name; key++) {
		if (!text_equal(key->name, name) ||
		    (key->kind != KEY_LIST && key->kind != KEY_PATHS))
			continue;

		g_autofree char *configured =
			g_strjoinv(";", *(char ***)((char *)cli->config + key->offset));
		g_autofree char *both = g_strconcat(value, ";", configured, NULL);

		return cli_override(cli, name, both);
	}
	for (char **given = cli->options.overrides; given && *given; given++)
		if (g_str_has_prefix(*given, prefix))
			return;
	cli_override(cli, name, value);
}

/* Without these a program has less. To pass over any other, such as jail.read_only, may give it
 * more. */
static bool can_do_without(const char *name)
{
	return g_str_has_prefix(name, OWN ".") || g_str_has_prefix(name, CREDENTIAL) ||
	       g_strv_contains(WORDS("network.allow", "jail.env", "jail.home_name"), name);
}

static bool apply_to_running(const Profile *profile, json_t *environment, GError **error)
{
	g_auto(GStrv) entries = list_of(profile, "jail", "env");
	const char *section, *key;
	json_t *keys, *value;

	json_object_foreach (profile->sections, section, keys)
		json_object_foreach (keys, key, value) {
			g_autofree char *name = g_strconcat(section, ".", key, NULL);

			if (!can_do_without(name))
				return failure(
					error,
					"a running daemon keeps its own settings, so the profile's %s cannot apply to it",
					name);
		}
	report("a running daemon keeps its own hosts, credentials and home, so the profile %s gives only its arguments and variables",
	       profile->name);
	for (char **entry = entries; *entry; entry++) {
		g_auto(GStrv) parts = g_strsplit(*entry, "=", 2);

		/* Not those that it only names: the request is logged, and they may be private. */
		if (parts[1])
			json_object_set_new(environment, parts[0], json_from_text(parts[1]));
	}
	return true;
}

bool profile_apply(const Profile *profile, struct cli *cli, json_t *environment, GError **error)
{
	const char *section, *key;
	json_t *keys, *value;

	if (!profile->sections)
		return true;
	if (cli->socket)
		return apply_to_running(profile, environment, error);
	if (!reload(cli, error)) /* with what the flags have added */
		return false;
	json_object_foreach (profile->sections, section, keys) {
		if (text_equal(section, OWN) || is_superseded(profile, section, cli->config))
			continue;
		json_object_foreach (keys, key, value) {
			g_autofree char *name = g_strconcat(section, ".", key, NULL);

			override(cli, name, json_as_text(value));
		}
	}
	return reload(cli, error);
}

char **profile_command_line(const Profile *profile, const char *const *argv)
{
	g_autoptr(GStrvBuilder) words = g_strv_builder_new();
	g_autofree char *program = g_path_get_basename(argv[0]);
	g_auto(GStrv) arguments = list_of(profile, OWN, "arguments");

	g_strv_builder_add(words, argv[0]);
	if (text_equal(program, value_of(profile, OWN, "program")))
		g_strv_builder_addv(words, (const char **)arguments);
	g_strv_builder_addv(words, (const char **)argv + 1);
	return g_strv_builder_end(words);
}
