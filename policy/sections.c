#include "policy/sections.h"

#include "common/keyfile.h"
#include "common/text.h"

#define SPACES " \t"

static const char *const verdicts[] = { "allow", "ask", "deny", NULL };
static const char *const booleans[] = { "true", "false", NULL };
static const char *const kinds[] = { "rule", "tool", "paths", "guard", "rebuildable", NULL };

enum {
	RULE = 1 << SECTION_RULE,
	TOOL = 1 << SECTION_TOOL,
	PATHS = 1 << SECTION_PATHS,
	GUARD = 1 << SECTION_GUARD,
	REBUILDABLE = 1 << SECTION_REBUILDABLE,
};

enum shape {
	ONE,       /* a later value replaces an earlier */
	LINES,     /* each line adds a value; an empty one forgets those before it */
	EACH_WORD, /* the same, for each word of the line */
};

static const struct {
	const char *name;
	enum shape shape;
	unsigned allowed_in, needed_in;
	const char *const *choices;
} keys[FIELD_COUNT] = {
	[FIELD_ENABLED] = { "enabled", ONE, RULE | TOOL | GUARD, 0, booleans },
	[FIELD_VERDICT] = { "verdict", ONE, RULE | TOOL, RULE | TOOL, verdicts },
	[FIELD_REASON] = { "reason", ONE, RULE | TOOL | GUARD, RULE | GUARD },
	[FIELD_MATCH] = { "match", LINES, RULE, RULE },
	[FIELD_CATCHES] = { "catches", LINES, RULE },
	[FIELD_SPARES] = { "spares", LINES, RULE },
	[FIELD_PATHS] = { "paths", EACH_WORD, PATHS | GUARD },
	[FIELD_GIT_CONFIGS] = { "git_configs", EACH_WORD, GUARD },
	[FIELD_GIT_POINTERS] = { "git_pointers", EACH_WORD, GUARD },
	[FIELD_SETTINGS] = { "settings", EACH_WORD, GUARD },
	[FIELD_EXCEPT] = { "except", EACH_WORD, GUARD },
	[FIELD_HARMLESS] = { "harmless", EACH_WORD, GUARD },
	[FIELD_ALIASES] = { "aliases", EACH_WORD, GUARD },
	[FIELD_NAMES] = { "names", EACH_WORD, REBUILDABLE },
	[FIELD_MARKERS] = { "markers", EACH_WORD, REBUILDABLE },
};

struct reader {
	struct sections *sections;
	struct section *section;
	struct value here;
};

struct sections sections_new(void)
{
	return (struct sections){ g_ptr_array_new_with_free_func(g_free),
		                  g_ptr_array_new_with_free_func(g_free),
		                  g_string_chunk_new(4096) };
}

void sections_clear(struct sections *sections)
{
	g_ptr_array_unref(sections->all);
	g_ptr_array_unref(sections->memory);
	g_string_chunk_free(sections->text);
}

static int index_of(const char *word, const char *const *words)
{
	for (int i = 0; words[i]; i++)
		if (text_equal(word, words[i]))
			return i;
	return -1;
}

static bool not_one_of(const struct reader *reader, const char *what, const char *word,
                       const char *const *choices, GError **error)
{
	g_autofree char *list = g_strjoinv(", ", (char **)choices);

	return failure_at(error, &reader->here, "'%s' is not %s; use one of: %s", word, what, list);
}

const struct section *sections_find(const struct sections *sections, enum section_kind kind,
                                    const char *name)
{
	for (size_t i = 0; i < sections->all->len; i++) {
		const struct section *section = sections->all->pdata[i];

		if (section->kind == kind && text_equal(section->name, name))
			return section;
	}
	return NULL;
}

static bool read_heading(struct reader *reader, char *line, GError **error)
{
	char *rest, *kind = NULL, *name = NULL;

	if (g_str_has_suffix(line, "]") && (kind = strtok_r(line, "[]" SPACES, &rest)))
		name = strtok_r(NULL, "]" SPACES, &rest);
	if (!name || strtok_r(NULL, "]" SPACES, &rest))
		return failure_at(
			error, &reader->here,
			"a heading is a kind and a one-word name, like [rule no-publish]");

	int index = index_of(kind, kinds);

	if (index < 0)
		return not_one_of(reader, "a kind of section", kind, kinds, error);
	if (index == SECTION_RULE && g_str_has_prefix(name, TOOL_PREFIX))
		return failure_at(error, &reader->here,
		                  "a rule for a whole tool is headed [tool %s]",
		                  name + strlen(TOOL_PREFIX));
	reader->section = (struct section *)sections_find(reader->sections, index, name);
	if (!reader->section) {
		reader->section = g_new(struct section, 1);
		*reader->section = (struct section){ index, name, reader->here };
		g_ptr_array_add(reader->sections->all, reader->section);
	}
	return true;
}

static void add_value(struct reader *reader, enum field key, const char *text)
{
	struct value **end = &reader->section->values[key];

	while (*end)
		end = &(*end)->next;
	*end = g_memdup2(&reader->here, sizeof reader->here);
	(*end)->text = text;
	g_ptr_array_add(reader->sections->memory, *end);
}

static bool set_key(struct reader *reader, enum field key, char *text, GError **error)
{
	struct section *section = reader->section;

	if (keys[key].choices && index_of(text, keys[key].choices) < 0)
		return not_one_of(reader, "a choice here", text, keys[key].choices, error);
	if (key == FIELD_VERDICT && !section->values[key])
		section->born_allowing = index_of(text, verdicts) == VERDICT_ALLOW;
	if (keys[key].shape == ONE || !*text)
		section->values[key] = NULL;
	if (keys[key].shape == EACH_WORD)
		for (char *word; (word = strtok_r(text, SPACES, &text));)
			add_value(reader, key, word);
	else if (*text)
		add_value(reader, key, text);
	return true;
}

static bool read_setting(struct reader *reader, char *line, GError **error)
{
	const char *name = g_strchomp(strsep(&line, "=")), *known[FIELD_COUNT + 1] = { 0 };

	if (!line)
		return failure_at(error, &reader->here, "expected 'key = value' or a [heading]");
	if (!reader->section)
		return failure_at(error, &reader->here,
		                  "'%s' needs a heading above it, like [rule no-publish]", name);
	for (size_t key = 0, count = 0; key < FIELD_COUNT; key++) {
		if (!(keys[key].allowed_in & 1 << reader->section->kind))
			continue;
		if (text_equal(name, keys[key].name))
			return set_key(reader, key, g_strchug(line), error);
		known[count++] = keys[key].name;
	}
	return not_one_of(reader, "a key of this section", name, known, error);
}

/* Takes the next line off `*rest`, joined to those after it while it ends in a backslash. */
static char *take_line(struct reader *reader, char **rest, unsigned *lines_taken)
{
	g_autoptr(GString) line = g_string_new(NULL);

	while (*rest) {
		g_string_append(line, g_strstrip(strsep(rest, "\n")));
		++*lines_taken;
		if (!g_str_has_suffix(line->str, "\\") || *line->str == '#')
			break;
		g_string_truncate(line, line->len - 1);
	}
	return g_string_chunk_insert(reader->sections->text, line->str);
}

bool sections_read(struct sections *sections, const char *file, const char *text, size_t length,
                   GError **error)
{
	struct reader reader = { sections,
		                 .here.file = g_string_chunk_insert(sections->text, file) };

	if (!keyfile_check_text(file, text, length, error))
		return false;

	g_autofree char *copy = g_strndup(text, length);
	char *rest = (char *)text_skip_bom(copy);

	for (unsigned lines_taken = 0; rest;) {
		reader.here.line = lines_taken + 1;

		char *line = take_line(&reader, &rest, &lines_taken);

		if (!*line || *line == '#' || *line == ';')
			continue;
		if (!(*line == '[' ? read_heading : read_setting)(&reader, line, error))
			return false;
	}
	return true;
}

/* A section that lacks something is most often a slip in the name of a built-in one. */
static bool incomplete(const struct sections *sections, const struct section *section,
                       const char *missing, GError **error)
{
	const char *kind = kinds[section->kind];

	for (size_t i = 0; sections->all->pdata[i] != section; i++) {
		const struct section *other = sections->all->pdata[i];

		if (other->kind == section->kind && text_distance(other->name, section->name) <= 3)
			return failure_at(error, &section->heading,
			                  "[%s %s] has no '%s'; did you mean [%s %s]?", kind,
			                  section->name, missing, kind, other->name);
	}
	return failure_at(error, &section->heading, "[%s %s] has no '%s'", kind, section->name,
	                  missing);
}

bool sections_check(const struct sections *sections, GError **error)
{
	for (size_t i = 0; i < sections->all->len; i++) {
		const struct section *section = sections->all->pdata[i];

		for (size_t key = 0; key < FIELD_COUNT; key++)
			if (keys[key].needed_in & 1 << section->kind && !section->values[key])
				return incomplete(sections, section, keys[key].name, error);
	}
	return true;
}

static const char *text_of(const struct section *section, enum field key)
{
	return section->values[key] ? section->values[key]->text : NULL;
}

bool section_enabled(const struct section *section)
{
	return !text_equal(text_of(section, FIELD_ENABLED), "false");
}

enum verdict section_verdict(const struct section *section)
{
	return index_of(text_of(section, FIELD_VERDICT), verdicts);
}

const char *section_reason(const struct section *section)
{
	return text_of(section, FIELD_REASON);
}

const char *verdict_name(enum verdict verdict)
{
	return verdicts[verdict];
}
