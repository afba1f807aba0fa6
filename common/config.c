#include "common/config.h"

#include "common/files.h"
#include "common/keyfile.h"
#include "common/text.h"

#define KEY_ROW(section, name, kind, ...) \
	{ #section "." #name, KEY_##kind, offsetof(Config, section.name), __VA_ARGS__ },
#define SECTION_ROWS(section, KEYS) KEYS(KEY_ROW)
#define NAMED_KEY_ROW(section, name, kind, ...) \
	{ #section " NAME." #name, \
	  KEY_##kind, \
	  offsetof(struct section##_section, name), \
	  __VA_ARGS__, \
	  .array = offsetof(Config, section), \
	  .size = sizeof(struct section##_section) },
#define NAMED_ROWS(section, KEYS) KEYS(NAMED_KEY_ROW)
#define NEW_ARRAY(section, KEYS) config->section = g_ptr_array_new();
#define FREE_ARRAY(section, KEYS) g_ptr_array_unref(config->section);

enum {
	LONGEST_NAME = 64
};

const struct key config_keys[] = {
	AGENTD_SECTIONS(SECTION_ROWS) TOOLWORKER_SECTIONS(SECTION_ROWS)
		NAMED_SECTIONS(NAMED_ROWS){ 0 },
};

static const struct key *find_key(const char *name, GError **error)
{
	g_autoptr(GPtrArray) known = g_ptr_array_new_null_terminated(64, NULL, true);

	for (const struct key *key = config_keys; key->name; key++) {
		if (text_equal(key->name, name))
			return key;
		g_ptr_array_add(known, (char *)key->name);
	}
	failure(error, "unknown key %s; the nearest known key is %s", name,
	        text_nearest(name, (const char *const *)known->pdata));
	return NULL;
}

static char *parse_number(const char *text, GError **error)
{
	static const char units[] = "KMG";
	char *end;
	uint64_t number = g_ascii_strtoull(text, &end, 10);
	const char *unit = *end ? strchr(units, g_ascii_toupper(*end)) : NULL;
	int shift = unit ? 10 * (unit - units + 1) : 0;

	if (g_ascii_isdigit(*text) && !end[unit != NULL] && number <= (UINT64_C(1) << 48) >> shift)
		return g_strdup_printf("%" G_GUINT64_FORMAT, number << shift);
	failure(error, "'%s' is not a whole number, such as 500 or 64M", text);
	return NULL;
}

static char *parse_choice(const char *text, const char *choices, GError **error)
{
	g_auto(GStrv) allowed = g_strsplit(choices, "|", -1);
	g_autofree char *listed = g_strjoinv(", ", allowed);

	for (char **choice = allowed; *choice; choice++)
		if (g_ascii_strcasecmp(*choice, text) == 0)
			return g_strdup(*choice);
	failure(error, "'%s' is not one of: %s", text, listed);
	return NULL;
}

static char *parse_path(const char *text, bool from_file, GError **error)
{
	if (text_equal(text, "~") || g_str_has_prefix(text, "~/"))
		return g_canonicalize_filename(text + 1 + strspn(text + 1, "/"), g_get_home_dir());
	if (g_path_is_absolute(text) || !from_file)
		return g_canonicalize_filename(text, NULL);
	failure(error, "'%s' must be an absolute path, or begin with ~/", text);
	return NULL;
}

static char *parse_item(const struct key *key, const char *text, bool from_file, GError **error)
{
	if (from_file && strchr("\"'", *text)) {
		failure(error, "write %s without the quotes", text);
		return NULL;
	}
	if (from_file && strstr(text, " #")) {
		failure(error, "a comment must be on a line of its own: %s", text);
		return NULL;
	}
	switch (key->kind) {
	case KEY_FLAG:
		return parse_choice(text, "true|false", error);
	case KEY_NUMBER:
		return parse_number(text, error);
	case KEY_CHOICE:
		return parse_choice(text, key->choices, error);
	case KEY_PATH:
	case KEY_PATHS:
		return parse_path(text, from_file, error);
	default:
		return g_strdup(text);
	}
}

static void *keep(Config *config, void *block)
{
	g_ptr_array_add(config->memory, block);
	return block;
}

/* `section` is the Config itself, or a named section of it. */
static void store(Config *config, void *section, const struct key *key, char **values)
{
	void *field = (char *)section + key->offset;

	keep(config, values);
	for (char **value = values; *value; value++)
		keep(config, *value);
	if (key->kind == KEY_FLAG)
		*(value_FLAG *)field = text_equal(*values, "true");
	else if (key->kind == KEY_NUMBER)
		*(value_NUMBER *)field = g_ascii_strtoll(*values, NULL, 10);
	else if (key->kind == KEY_LIST || key->kind == KEY_PATHS)
		*(value_LIST *)field = (value_LIST)values;
	else
		*(value_TEXT *)field = *values;
}

static bool set_in(Config *config, void *section, const struct key *key, const char *name,
                   const char *text, bool from_file, GError **error)
{
	bool is_list = key->kind == KEY_LIST || key->kind == KEY_PATHS;
	g_auto(GStrv) items = g_strsplit(text, ";", is_list ? -1 : 1);
	g_autoptr(GStrvBuilder) values = g_strv_builder_new();

	if (!is_list && key->fallback && text_is_blank(text))
		return failure(error, "%s needs a value", name);
	for (char **item = items; *item; item++) {
		if (!*g_strstrip(*item))
			continue;

		g_autofree char *value = parse_item(key, *item, from_file, error);

		if (!value)
			return failure_within(error, "%s", name);
		g_strv_builder_add(values, value);
	}
	store(config, section, key, g_strv_builder_end(values));
	return true;
}

/* `array` is that of the keys to set, and so 0 for those of the Config itself. */
static bool set_defaults(Config *config, void *section, size_t array, GError **error)
{
	for (const struct key *key = config_keys; key->name; key++)
		if (key->array == array &&
		    !set_in(config, section, key, key->name, key->fallback ?: "", true, error))
			return false;
	return true;
}

bool config_is_name(const char *name)
{
	return *name && strlen(name) <= LONGEST_NAME &&
	       !name[strspn(name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "-_")];
}

/* Makes it, the first time that it is named. */
static void *named_section(Config *config, const struct key *key, const char *name, GError **error)
{
	GPtrArray *all = *(GPtrArray **)((char *)config + key->array);

	if (!config_is_name(name)) {
		failure(error, "a section's name is 1 to %d letters, digits, - and _, not '%s'",
		        LONGEST_NAME, name);
		return NULL;
	}
	for (size_t i = 0; i < all->len; i++)
		if (text_equal(*(const char **)all->pdata[i], name))
			return all->pdata[i];

	const char **section = keep(config, g_malloc0(key->size));

	*section = keep(config, g_strdup(name));
	g_ptr_array_add(all, section);
	return set_defaults(config, section, key->array, error) ? section : NULL;
}

static bool set(Config *config, const char *name, const char *text, bool from_file, GError **error)
{
	const char *space = strchr(name, ' '), *dot = space ? strrchr(space, '.') : NULL;
	g_autofree char *own = dot ? g_strndup(space + 1, dot - space - 1) : NULL;
	g_autofree char *general =
		dot ? g_strdup_printf("%.*s NAME%s", (int)(space - name), name, dot) : NULL;
	const struct key *key = find_key(general ?: name, error);
	void *section = key && own ? named_section(config, key, own, error) : config;

	return key && section && set_in(config, section, key, name, text, from_file, error);
}

bool config_set(Config *config, const char *name, const char *text, GError **error)
{
	return set(config, name, text, true, error);
}

static bool read_file(Config *config, const char *path, GError **error)
{
	g_autoptr(GKeyFile) file = keyfile_load(path, error);

	if (!file)
		return false;

	g_auto(GStrv) sections = g_key_file_get_groups(file, NULL);

	for (char **section = sections; *section; section++) {
		g_auto(GStrv) keys = g_key_file_get_keys(file, *section, NULL, NULL);

		for (char **key = keys; *key; key++) {
			g_autofree char *name = g_strconcat(*section, ".", *key, NULL);
			g_autofree char *text = g_key_file_get_value(file, *section, *key, NULL);

			if (!set(config, name, text, true, error))
				return failure_within(error, "%s", path);
		}
	}
	return true;
}

static bool read_all(Config *config, const struct options *options, GError **error)
{
	if (!set_defaults(config, config, 0, error))
		return false;
	for (const char **folder = config->folders; *folder; folder++) {
		g_autofree char *path = g_build_filename(*folder, "agentd.conf", NULL);

		if (file_may_exist(path) && !read_file(config, path, error))
			return false;
	}
	if (options->config_file && !read_file(config, options->config_file, error))
		return false;
	for (char **override = options->overrides; override && *override; override++) {
		g_auto(GStrv) parts = g_strsplit(*override, "=", 2);

		if (g_strv_length(parts) != 2)
			return failure(error, "-o takes SECTION.KEY=VALUE, not '%s'", *override);
		if (!set(config, parts[0], parts[1], false, error))
			return failure_within(error, "-o");
	}
	return true;
}

Config *config_load(const struct options *options, GError **error)
{
	g_autoptr(Config) config = g_new0(Config, 1);

	config->memory = g_ptr_array_new_with_free_func(g_free);
	NAMED_SECTIONS(NEW_ARRAY)
	config->state_dir =
		keep(config, options->state_dir
	                             ? g_canonicalize_filename(options->state_dir, NULL)
	                             : g_canonicalize_filename("agentd", g_get_user_state_dir()));
	config->folders[0] = "/etc/agentd";
	config->folders[1] =
		keep(config, g_canonicalize_filename("agentd", g_get_user_config_dir()));
	return read_all(config, options, error) ? g_steal_pointer(&config) : NULL;
}

void config_free(Config *config)
{
	NAMED_SECTIONS(FREE_ARRAY)
	g_ptr_array_unref(config->memory);
	g_free(config);
}
