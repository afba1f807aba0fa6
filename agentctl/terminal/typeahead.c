#include "agentctl/terminal/typeahead.h"

#include "agentctl/interrupt.h"
#include "agentctl/terminal/screen.h"
#include "agentctl/terminal/wording.h"
#include "common/files.h"
#include "common/text.h"

#define CONTROL(letter) ((letter)&0x1f)

enum {
	SEQUENCE_PATIENCE_MS = 30, /* an ESC that nothing follows within this is the key itself */
	DRAFT_ROWS = 4,
};

bool typeahead_read(struct typeahead *typeahead, int terminal)
{
	GString *unread = typeahead->unread;

	while (wait_readable(terminal,
	                     g_str_has_suffix(unread->str, "\033") ? SEQUENCE_PATIENCE_MS : 0))
		if (read_some(terminal, unread, 4096) <= 0)
			return false;
	return true;
}

/* Of the key that `bytes` begins with; 0 if it is not whole yet. */
static size_t key_length(const GString *bytes)
{
	const char *key = bytes->str;

	if (key[0] != '\033' || bytes->len == 1 || key[1] == '\033')
		return 1;
	if (key[1] != '[' && key[1] != 'O')
		return 2;

	size_t length = 2 + strspn(key + 2, "0123456789;?<=>");

	return length < bytes->len ? length + 1 : 0;
}

static void erase_character(GString *draft)
{
	const char *last = g_utf8_find_prev_char(draft->str, draft->str + draft->len);

	g_string_truncate(draft, last ? last - draft->str : 0);
}

static void erase_word(GString *draft)
{
	for (int is_space = true; is_space >= 0; is_space--)
		while (draft->len > 0 && !!g_ascii_isspace(draft->str[draft->len - 1]) == is_space)
			g_string_truncate(draft, draft->len - 1);
}

static enum keystroke press(struct typeahead *typeahead, const char *key)
{
	GString *draft = typeahead->draft;
	bool is_enter = *key == '\n' || *key == '\r';

	if (text_equal(key, PASTE_BEGINS) || text_equal(key, PASTE_ENDS))
		typeahead->pasting = text_equal(key, PASTE_BEGINS);
	else if ((is_enter && typeahead->pasting) || text_equal(key, "\033\n") ||
	         text_equal(key, "\033\r"))
		g_string_append_c(draft, '\n');
	else if (!g_ascii_iscntrl(*key) || *key == '\t')
		g_string_append(draft, key);
	else if (typeahead->pasting)
		return KEY_NONE;
	else if (is_enter)
		return KEY_SEND;
	else if (text_equal(key, "\033"))
		return KEY_ESCAPE;
	else if (*key == '\x7f' || *key == '\b')
		erase_character(draft);
	else if (*key == CONTROL('W'))
		erase_word(draft);
	else if (*key == CONTROL('U'))
		g_string_truncate(draft, 0);
	return KEY_NONE;
}

enum keystroke typeahead_next(struct typeahead *typeahead)
{
	GString *unread = typeahead->unread;
	enum keystroke stroke = KEY_NONE;

	for (size_t length; !stroke && unread->len > 0 && (length = key_length(unread));) {
		g_autofree char *key = g_strndup(unread->str, length);

		g_string_erase(unread, 0, length);
		stroke = press(typeahead, key);
	}
	return stroke;
}

void typeahead_draw(const struct typeahead *typeahead, GString *rows)
{
	g_autofree char *valid =
		g_utf8_make_valid(last_lines(typeahead->draft->str, DRAFT_ROWS), -1);
	g_autofree char *text =
		g_strconcat(valid, DIM "▏", *valid ? "" : "Type to steer; Esc stops", NULL);
	g_autoptr(GString) all = g_string_new(NULL);

	styled_wrap(all, text, (struct margin){ "› ", "  ", screen_columns(stdout) }, ANYWHERE);
	g_string_append(rows, last_lines(all->str, DRAFT_ROWS));
}
