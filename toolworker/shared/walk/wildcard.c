#include "toolworker/shared/walk/wildcard.h"

#include <string.h>

#include "common/text.h"

#define SPECIAL "*?[\\"

/* The part of a pattern between two slashes. */
struct segment {
	enum {
		PLAIN,
		WILD,
		ANY_FOLDERS
	} kind;
	const char *text;
	size_t length;
};

struct Wildcard {
	enum dialect dialect;
	char **names; /* what the segments point into */
	size_t count;
	struct segment segments[];
};

static const struct {
	const char *name;
	GAsciiType type;
} named_classes[] = {
	{ "[:alnum:]", G_ASCII_ALNUM },   { "[:alpha:]", G_ASCII_ALPHA },
	{ "[:cntrl:]", G_ASCII_CNTRL },   { "[:digit:]", G_ASCII_DIGIT },
	{ "[:graph:]", G_ASCII_GRAPH },   { "[:lower:]", G_ASCII_LOWER },
	{ "[:print:]", G_ASCII_PRINT },   { "[:punct:]", G_ASCII_PUNCT },
	{ "[:space:]", G_ASCII_SPACE },   { "[:upper:]", G_ASCII_UPPER },
	{ "[:xdigit:]", G_ASCII_XDIGIT }, { "[:blank:]", 0 },
};

/* Reads one character. A byte that is not UTF-8 counts as one, which equals no real character. */
static gunichar take(const char **text, enum dialect dialect)
{
	unsigned char byte = **text;

	if (byte >= 0x80 && dialect == DIALECT_GLOB) {
		gunichar c = g_utf8_get_char_validated(*text, -1);

		if (g_unichar_validate(c)) {
			*text = g_utf8_next_char(*text);
			return c;
		}
		++*text;
		return 0xdc00 + byte; /* a surrogate, which UTF-8 cannot hold */
	}
	++*text;
	return byte;
}

static gunichar take_escaped(const char **pattern, enum dialect dialect)
{
	if ((*pattern)[0] == '\\' && (*pattern)[1])
		++*pattern;
	return take(pattern, dialect);
}

/* Reads one member of a class, such as `a`, `a-z` or `[:digit:]`, and says whether it holds `c`. */
static bool take_member(const char **pattern, gunichar c, enum dialect dialect)
{
	for (size_t i = 0; **pattern == '[' && i < G_N_ELEMENTS(named_classes); i++) {
		GAsciiType type = named_classes[i].type;

		if (!g_str_has_prefix(*pattern, named_classes[i].name))
			continue;
		*pattern += strlen(named_classes[i].name);
		return type ? c < 0x80 && (g_ascii_table[c] & type) : c == ' ' || c == '\t';
	}

	gunichar low = take_escaped(pattern, dialect), high = low;

	if ((*pattern)[0] == '-' && (*pattern)[1] && (*pattern)[1] != ']') {
		++*pattern;
		high = take_escaped(pattern, dialect);
	}
	return c == low || (low <= c && c <= high);
}

/* A class that is never closed holds nothing. */
static bool take_class(const char **pattern, gunichar c, enum dialect dialect)
{
	const char *at = *pattern + 1;
	bool negated = *at == '!' || *at == '^', held = false;

	at += negated;
	do {
		if (!*at)
			return false;
		held |= take_member(&at, c, dialect);
	} while (*at != ']');
	*pattern = at + 1;
	return held != negated;
}

/* Reads an item other than a star, and says whether it stands for `c`. */
static bool take_item(const char **pattern, gunichar c, enum dialect dialect)
{
	switch (**pattern) {
	case '\0':
		return false;
	case '?':
		++*pattern;
		return true;
	case '[':
		return take_class(pattern, c, dialect);
	default:
		return take_escaped(pattern, dialect) == c;
	}
}

/* Where in the name a star could end, given the pattern that follows it. */
static const char *next_try(const char *pattern, const char *name, const char *end)
{
	if (!*pattern)
		return end;
	if (*pattern == '.' || g_ascii_isalnum(*pattern))
		return memchr(name, *pattern, end - name) ?: end;
	return name;
}

/* After a mismatch only the last star needs to take more: what an earlier one could, it can too. */
static bool wild_matches(const char *pattern, const char *name, const char *end,
                         enum dialect dialect)
{
	const char *after_star = NULL, *star_end = NULL;

	while (name < end) {
		if (*pattern == '*') {
			after_star = ++pattern;
			name = star_end = next_try(pattern, name, end);
		} else if (!take_item(&pattern, take(&name, dialect), dialect)) {
			if (!after_star)
				return false;
			take(&star_end, dialect);
			pattern = after_star;
			name = star_end = next_try(pattern, star_end, end);
		}
	}
	while (*pattern == '*')
		pattern++;
	return !*pattern;
}

static bool spells(const struct segment *segment, const char *name, const char *end)
{
	return segment->length == (size_t)(end - name) &&
	       memcmp(segment->text, name, segment->length) == 0;
}

static bool segment_matches(const struct segment *segment, const char *name, const char *end,
                            enum dialect dialect)
{
	if (segment->kind == PLAIN)
		return spells(segment, name, end);
	return wild_matches(segment->text, name, end, dialect) ||
	       (dialect == DIALECT_GLOB && spells(segment, name, end));
}

/* Null after the last name. */
static const char *next_name(const char *end)
{
	return *end ? end + 1 : NULL;
}

/* The same method as wild_matches(), with names for characters and `**` for the star. */
static bool first_segments_match(const Wildcard *wildcard, size_t count, const char *name)
{
	const struct segment *segment = wildcard->segments, *last = segment + count;
	const struct segment *after_star = NULL;
	const char *star_end = NULL;

	while (name) {
		const char *end = strchrnul(name, '/');

		if (segment < last && segment->kind == ANY_FOLDERS) {
			after_star = ++segment;
			star_end = name;
		} else if (segment < last &&
		           segment_matches(segment, name, end, wildcard->dialect)) {
			segment++;
			name = next_name(end);
		} else if (after_star) {
			segment = after_star;
			name = star_end = next_name(strchrnul(star_end, '/'));
		} else {
			return false;
		}
	}
	return segment == last;
}

bool wildcard_fits(const Wildcard *wildcard, const char *path)
{
	return first_segments_match(wildcard, wildcard->count, path);
}

bool wildcard_reaches_below(const Wildcard *wildcard, const char *folder)
{
	for (size_t i = 0; i < wildcard->count; i++) {
		const struct segment *segment = &wildcard->segments[i];

		if (!folder || segment->kind == ANY_FOLDERS)
			return true;

		const char *end = strchrnul(folder, '/');

		if (!segment_matches(segment, folder, end, wildcard->dialect))
			return false;
		folder = next_name(end);
	}
	return false;
}

bool wildcard_names(const Wildcard *wildcard, const char *path)
{
	const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;

	for (size_t i = 0; i < wildcard->count; i++)
		if (text_equal(wildcard->segments[i].text, name) &&
		    first_segments_match(wildcard, i + 1, path))
			return true;
	return false;
}

bool wildcard_takes_all(const Wildcard *wildcard)
{
	return wildcard->count > 0 && text_equal(wildcard->segments[wildcard->count - 1].text, "*");
}

struct ends wildcard_ends(const Wildcard *wildcard)
{
	const char *text = wildcard->count > 0 ? wildcard->segments[wildcard->count - 1].text : "";
	struct ends ends = { 0 };

	if (!strchr(SPECIAL, text[0]))
		ends.first = text[0];
	if (*text && !strchr(SPECIAL "]", text[strlen(text) - 1]))
		ends.last = text[strlen(text) - 1];
	return ends;
}

static void add_segment(Wildcard *wildcard, const char *text)
{
	struct segment segment = { PLAIN, text, strlen(text) };

	if (segment.length >= 2 && strspn(text, "*") == segment.length)
		segment.kind = ANY_FOLDERS;
	else if (strpbrk(text, SPECIAL))
		segment.kind = WILD;
	wildcard->segments[wildcard->count++] = segment;
}

Wildcard *wildcard_new(const char *pattern, enum dialect dialect)
{
	char **names = g_strsplit(pattern, "/", -1);
	size_t count = g_strv_length(names);
	Wildcard *wildcard = g_malloc0(sizeof *wildcard + (count + 1) * sizeof(struct segment));

	wildcard->dialect = dialect;
	wildcard->names = names;
	for (size_t i = 0; i < count; i++)
		if (dialect == DIALECT_GIT || (*names[i] && !text_equal(names[i], ".")))
			add_segment(wildcard, names[i]);
	/* At the end, `**` means what is inside a folder, and not the folder itself. */
	if (wildcard->count > 0 && wildcard->segments[wildcard->count - 1].kind == ANY_FOLDERS)
		add_segment(wildcard, "*");
	return wildcard;
}

void wildcard_free(Wildcard *wildcard)
{
	g_strfreev(wildcard->names);
	g_free(wildcard);
}
