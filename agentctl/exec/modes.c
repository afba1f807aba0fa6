#include "agentctl/exec/modes.h"

#include <stdlib.h>
#include <string.h>

#define CSI "\033["
/* A new scrolling region moves the cursor. */
#define SAVE_CURSOR "\0337"
#define RESTORE_CURSOR "\0338"

enum {
	ESC = 0x1b,
	CANCEL = 0x18,
	MOST_KEYBOARDS = 16,
};

static const struct {
	int number;
	bool usually_on;
} private_modes[] = {
	{ 1 },        /* cursor keys */
	{ 5 },        /* reverse video */
	{ 7, true },  /* wrapping */
	{ 25, true }, /* the cursor shows */
	/* The mouse. */
	{ 9 },
	{ 1000 },
	{ 1002 },
	{ 1003 },
	{ 1005 },
	{ 1006 },
	{ 1015 },
	{ 1016 },
	{ 1004 }, /* reports of focus */
	{ 2004 }, /* bracketed paste */
	{ 2026 }, /* drawing is held back */
	{ 2031 }, /* reports of the colour scheme */
	{ 2048 }, /* reports of the size */
};

static void set_private_mode(struct modes *modes, long number, bool on)
{
	if (number == 47 || number == 1047 || number == 1049)
		modes->screen = on ? (int)number : 0;
	for (size_t i = 0; i < G_N_ELEMENTS(private_modes); i++)
		if (private_modes[i].number == number)
			modes->changed = (modes->changed & ~(1U << i)) |
			                 (on != private_modes[i].usually_on) << i;
}

static void take_sequence(struct modes *modes, char final)
{
	char *text = modes->sequence, *next;
	char prefix = *text && strchr("<=>?", *text) ? *text++ : '\0';
	int first = (int)CLAMP(strtol(text, &next, 10), 0, 9999);
	int second = *next == ';' ? atoi(next + 1) % 10000 : 0;

	if (prefix == '?' && (final == 'h' || final == 'l')) {
		for (next = text - 1; next; next = strchr(next + 1, ';'))
			set_private_mode(modes, strtol(next + 1, NULL, 10), final == 'h');
	} else if (final == 'u' && (prefix == '>' || prefix == '=')) {
		modes->keyboards = CLAMP(modes->keyboards + (prefix == '>'), 1, MOST_KEYBOARDS);
		modes->keyboard_flags = first;
	} else if (final == 'u' && prefix == '<') {
		modes->keyboards = MAX(modes->keyboards - (first ?: 1), 0);
	} else if (final == 'm' && prefix == '>' && first == 4) {
		modes->other_keys = second;
	} else if (final == 'm' && !prefix) {
		modes->styled = first || *next;
	} else if (final == 'r' && !prefix) {
		modes->top = first;
		modes->bottom = second;
	} else if (final == 'q' && *next == ' ') {
		modes->cursor_shape = first;
	} else if (strchr("cnpq", final) || (final == 'u' && prefix) ||
	           (final == 't' && first < 22)) {
		modes->asked = true;
	}
}

static void take_escape(struct modes *modes, char byte)
{
	modes->state = byte == '['             ? MODES_IN_SEQUENCE
	               : strchr("]PX^_", byte) ? MODES_IN_STRING
	                                       : MODES_IN_TEXT;
	memset(modes->sequence, 0, sizeof modes->sequence);
	modes->asked |= byte == 'P' || byte == '_';
	if (byte == '=' || byte == '>')
		modes->keypad = byte == '=';
	if (byte == '(')
		modes->styled = true;
	if (byte == 'c')
		*modes = (struct modes){ .asked = modes->asked };
}

/* OSC 4, 10 and 11 set a colour, which has # or a letter in it. A question has neither. */
static void follow_string(struct modes *modes, char byte, size_t used)
{
	if (used + 1 < sizeof modes->sequence)
		modes->sequence[used] = byte;

	char *rest;
	long command = strtol(modes->sequence, &rest, 10);

	if ((command == 4 || command == 10 || command == 11) && *rest == ';')
		modes->recoloured |= byte == '#' || g_ascii_isalpha(byte);
}

static void take_byte(struct modes *modes, char byte)
{
	size_t used = strlen(modes->sequence);

	if (byte == ESC || byte == CANCEL) {
		modes->state = byte == ESC ? MODES_IN_ESCAPE : MODES_IN_TEXT;
	} else if (modes->state == MODES_IN_STRING) {
		modes->asked |= byte == '?';
		follow_string(modes, byte, used);
		modes->state = byte == '\a' ? MODES_IN_TEXT : MODES_IN_STRING;
	} else if ((unsigned char)byte < ' ') {
		return; /* a control acts in the middle of a sequence, and does not end it */
	} else if (modes->state == MODES_IN_ESCAPE) {
		take_escape(modes, byte);
	} else if ((unsigned char)byte >= '@') {
		modes->state = MODES_IN_TEXT;
		take_sequence(modes, byte);
	} else if (used + 1 < sizeof modes->sequence) {
		modes->sequence[used] = byte;
	}
}

void modes_follow(struct modes *modes, const char *bytes, size_t length)
{
	for (size_t i = 0; i < length; i++)
		if (modes->state != MODES_IN_TEXT || bytes[i] == ESC)
			take_byte(modes, bytes[i]);
}

static void append_modes(GString *out, const struct modes *modes, bool on)
{
	for (size_t i = 0; i < G_N_ELEMENTS(private_modes); i++)
		if (modes->changed & 1U << i)
			g_string_append_printf(out, CSI "?%d%c", private_modes[i].number,
			                       on != private_modes[i].usually_on ? 'h' : 'l');
	if (modes->keypad)
		g_string_append(out, on ? "\033=" : "\033>");
	if (modes->cursor_shape)
		g_string_append_printf(out, CSI "%d q", on ? modes->cursor_shape : 0);
	if (modes->other_keys)
		g_string_append_printf(out, CSI ">4;%dm", on ? modes->other_keys : 0);
	if (modes->top || modes->bottom)
		g_string_append_printf(out, SAVE_CURSOR CSI "%.0d;%.0dr" RESTORE_CURSOR,
		                       on ? modes->top : 0, on ? modes->bottom : 0);
	for (int i = 0; i < modes->keyboards; i++)
		g_string_append_printf(out, on ? CSI ">%du" : CSI "<%du",
		                       on ? modes->keyboard_flags : 1);
}

char *modes_undo(const struct modes *modes)
{
	/* A sequence that was cut off would swallow what follows. */
	GString *out = g_string_new(modes->state == MODES_IN_TEXT ? "" : "\030\033\\");

	append_modes(out, modes, false);
	if (modes->screen)
		g_string_append_printf(out, CSI "?%dl", modes->screen);
	if (modes->styled)
		g_string_append(out, CSI "m\033(B");
	return g_string_free(out, false);
}

char *modes_redo(const struct modes *modes)
{
	GString *out = g_string_new(NULL);

	if (modes->screen)
		g_string_append_printf(out, CSI "?%dh", modes->screen);
	append_modes(out, modes, true);
	if (modes->state == MODES_IN_ESCAPE || modes->state == MODES_IN_SEQUENCE)
		g_string_append_printf(out, "\033%s%s",
		                       modes->state == MODES_IN_SEQUENCE ? "[" : "",
		                       modes->state == MODES_IN_SEQUENCE ? modes->sequence : "");
	return g_string_free(out, false);
}
