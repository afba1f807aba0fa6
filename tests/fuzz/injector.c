/* Any bytes as the head of a request to the injector, and as a reply that comes in pieces. The
 * secret may go only where its section says, and must never come back. */
#include "tests/fuzz/support/fuzz.h"
#include "toolworker/host/injector/redactor.h"
#include "toolworker/host/injector/request.h"

#define SECRET "s3cr3t/s3cr3t"

static GPtrArray *credentials(void)
{
	static GPtrArray *all;
	static json_t *list;

	if (!all) {
		list = json_pack("[{s:s, s:s, s:[s], s:[s], s:[s], s:[s]}]", "name", "a",
		                 "placeholder", "agentd.a.placeholder", "hosts", "example.test:443",
		                 "methods", "GET", "paths", "/v1", "headers", "Authorization");
		all = credentials_from_json(list);
	}
	return all;
}

/* As the most lenient of servers would read it. */
static bool stays_in_v1(const char *target)
{
	g_autofree char *path = g_strndup(target, strcspn(target, "?"));
	g_autofree char *decoded = g_uri_unescape_string(path, NULL);

	if (!decoded || strchr(decoded, '%'))
		return false;

	g_autofree char *plain = g_canonicalize_filename(g_strdelimit(decoded, "\\;", '/'), "/");

	return text_equal(plain, "/v1") || g_str_has_prefix(plain, "/v1/");
}

/* The lines are the method, the target, and the headers. */
static void check_request(GPtrArray *lines)
{
	g_autoptr(Request) request = request_new(&(struct endpoint){ "example.test", 443 },
	                                         ((GString *)lines->pdata[1])->str);
	g_autoptr(GPtrArray) sent = headers_new();

	request->method = g_strdup(((GString *)lines->pdata[0])->str);
	for (size_t i = 2; i < lines->len; i++) {
		g_auto(GStrv) parts = g_strsplit(((GString *)lines->pdata[i])->str, ":", 2);

		if (g_strv_length(parts) == 2) {
			headers_add(request->headers, parts[0], parts[1]);
			headers_add(sent, parts[0], parts[1]);
		}
	}
	if (!request_check(request, credentials(), NULL))
		return;
	assert(!strpbrk(request->method, " \r") && !strpbrk(request->target, " \r"));
	if (request->used->len > 0) {
		assert(text_equal(request->method, "GET") && stays_in_v1(request->target));
		request_inject(request, request->used->pdata[0], SECRET);
	}
	for (size_t i = 0; i < sent->len; i++) {
		const struct header *before = sent->pdata[i], *after = request->headers->pdata[i];

		assert(!strpbrk(after->name, " \r") && !strchr(after->value, '\r'));
		assert(text_equal(before->value, after->value) ||
		       g_ascii_strcasecmp(after->name, "Authorization") == 0);
	}
}

static void check_reply(const uint8_t *data, size_t size)
{
	g_autoptr(Redactor) redactor = redactor_new();
	g_autoptr(GString) whole = g_string_new_len((const char *)data, size);
	g_autoptr(GString) passed = g_string_new(NULL), held = g_string_new(NULL);
	size_t piece = 1 + data[0] % 32;

	redactor_add(redactor, SECRET);
	g_string_insert(whole, data[size - 1] % size, SECRET);
	for (size_t at = 0; at < whole->len; at += piece) {
		g_string_append_len(held, whole->str + at, MIN(piece, whole->len - at));
		redact(redactor, held->str, held->len);

		size_t decided = held->len - redactor_undecided(redactor, held->str, held->len);

		g_string_append_len(passed, held->str, decided);
		g_string_erase(held, 0, decided);
	}
	g_string_append_len(passed, held->str, held->len);
	assert(passed->len == whole->len &&
	       !memmem(passed->str, passed->len, SECRET, strlen(SECRET)));
	for (size_t i = 0; i < whole->len; i++)
		assert(passed->str[i] == whole->str[i] || passed->str[i] == '*');
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autoptr(GPtrArray) lines = input_lines(data, size);

	if (lines->len >= 2)
		check_request(lines);
	if (size > 0)
		check_reply(data, size);
	return 0;
}
