#include "toolworker/host/injector/redactor.h"

#include <stdint.h>
#include <string.h>

struct Redactor {
	GPtrArray *forms;
	size_t longest;
};

Redactor *redactor_new(void)
{
	return g_memdup2(&(Redactor){ g_ptr_array_new_with_free_func(g_free) }, sizeof(Redactor));
}

void redactor_free(Redactor *redactor)
{
	g_ptr_array_unref(redactor->forms);
	g_free(redactor);
}

/* Takes over `form`. */
static void add_form(Redactor *redactor, char *form)
{
	redactor->longest = MAX(redactor->longest, strlen(form));
	if (g_ptr_array_find_with_equal_func(redactor->forms, form, g_str_equal, NULL))
		g_free(form);
	else
		g_ptr_array_add(redactor->forms, form);
}

/* The digits that depend on the secret alone, when `before` bytes come first. */
static char *within_base64(const char *secret, int before)
{
	g_autofree char *padded = g_strdup_printf("%*s%s", before, "", secret);
	g_autofree char *digits = g_base64_encode((uint8_t *)padded, strlen(padded));
	size_t first = (8 * before + 5) / 6, end = 8 * strlen(padded) / 6;

	return g_strndup(digits + first, end - first);
}

void redactor_add(Redactor *redactor, const char *secret)
{
	add_form(redactor, g_strdup(secret));
	add_form(redactor, g_uri_escape_string(secret, NULL, false));
	for (int before = 0; before < 3; before++)
		add_form(redactor, within_base64(secret, before));
}

bool redact(const Redactor *redactor, char *bytes, size_t length)
{
	bool found = false;

	for (size_t i = 0; i < redactor->forms->len; i++) {
		const char *form = redactor->forms->pdata[i];
		size_t size = strlen(form);

		for (char *at = bytes; (at = memmem(at, bytes + length - at, form, size));
		     at += size) {
			memset(at, '*', size);
			found = true;
		}
	}
	return found;
}

/* Not just what begins like a secret: then the wait would tell a guesser that it was on its way. */
size_t redactor_undecided(const Redactor *redactor, const char *bytes, size_t length)
{
	size_t count = 0;

	while (count < length && count + 1 < redactor->longest &&
	       g_ascii_isprint(bytes[length - 1 - count]))
		count++;
	return count;
}
