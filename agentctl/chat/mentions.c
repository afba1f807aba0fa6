/* Bringing the workspace into a message: @PATH and !COMMAND. Only names are looked at from here;
 * all that the model gets comes through the jail. */
#include <dirent.h>
#include <sys/stat.h>

#include "agentctl/chat/chat.h"
#include "agentctl/interrupt.h"
#include "agentctl/terminal/screen.h"
#include "common/scope.h"
#include "common/text.h"

enum {
	MOST_NAMES_SEARCHED = 50000
};

static char *without_backslashes(const char *word)
{
	GString *path = g_string_new(NULL);

	for (; *word; word++)
		g_string_append_c(path, *word == '\\' && word[1] ? *++word : *word);
	return g_string_free(path, false);
}

static char *absolute(const struct chat *chat, const char *path)
{
	return g_canonicalize_filename(path, conversation_workspace(chat->conversation));
}

static int compare_texts(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

/* `folder` is as it would be typed, with its @. Null for a name that could not be typed. */
static char *mention_of(const char *folder, const char *name, bool is_folder)
{
	g_autofree char *safe = text_printable(name);
	g_autoptr(GString) escaped = g_string_new(name);

	g_string_replace(escaped, "\\", "\\\\", 0);
	g_string_replace(escaped, " ", "\\ ", 0);
	return text_equal(safe, name)
	               ? g_strconcat(folder, escaped->str, is_folder ? "/" : "", NULL)
	               : NULL;
}

static DIR *open_mentioned(const struct chat *chat, const char *folder)
{
	g_autofree char *relative = without_backslashes(folder + 1),
			*whole = absolute(chat, relative);

	return opendir(whole);
}

static void add_beginning_with(const struct chat *chat, const char *folder, const char *start,
                               GPtrArray *choices)
{
	g_autoptr(DIR) entries = open_mentioned(chat, folder);

	for (const struct dirent *entry; entries && (entry = readdir(entries));) {
		const char *name = entry->d_name;
		struct stat status = { 0 };

		if (!g_str_has_prefix(name, start) || (*name == '.' && *start != '.') ||
		    g_strv_contains(WORDS(".", ".."), name))
			continue;
		fstatat(dirfd(entries), name, &status, 0);

		char *mention = mention_of(folder, name, S_ISDIR(status.st_mode));

		if (mention)
			g_ptr_array_add(choices, mention);
	}
}

/* The nearest folders first, and only so far that Tab stays quick. */
static void add_containing(const struct chat *chat, const char *top, const char *part,
                           GPtrArray *choices)
{
	g_autoptr(GPtrArray) folders = g_ptr_array_new_with_free_func(g_free);

	g_ptr_array_add(folders, g_strdup(top));
	for (size_t i = 0, seen = 0; i < folders->len && seen < MOST_NAMES_SEARCHED; i++) {
		g_autoptr(DIR) entries = open_mentioned(chat, folders->pdata[i]);

		for (const struct dirent *entry; entries && (entry = readdir(entries)); seen++) {
			const char *name = entry->d_name;
			g_autofree char *mention =
				mention_of(folders->pdata[i], name, entry->d_type == DT_DIR);

			if (!mention || *name == '.' ||
			    g_strv_contains(WORDS("node_modules", "__pycache__"), name))
				continue;
			if (strcasestr(name, part))
				g_ptr_array_add(choices, g_strdup(mention));
			if (entry->d_type == DT_DIR)
				g_ptr_array_add(folders, g_steal_pointer(&mention));
		}
	}
}

char **chat_complete_path(const struct chat *chat, const char *word)
{
	const char *last = strrchr(word, '/') ?: word;
	g_autofree char *folder = g_strndup(word, last + 1 - word),
			*start = without_backslashes(last + 1);
	GPtrArray *choices = g_ptr_array_new();

	add_beginning_with(chat, folder, start, choices);
	g_ptr_array_sort(choices, compare_texts);
	if (choices->len == 0 && *start)
		add_containing(chat, folder, start, choices);
	g_ptr_array_add(choices, NULL);
	return (char **)g_ptr_array_free(choices, false);
}

/* The file that the word names, perhaps before some punctuation. Null for such as @Override. */
static char *file_meant(const struct chat *chat, const char *word)
{
	g_autofree char *path = without_backslashes(word);
	struct stat status;

	for (size_t length = strlen(path); length > 0; path[--length] = '\0') {
		g_autofree char *whole = absolute(chat, path);

		if (lstat(whole, &status) == 0)
			return g_steal_pointer(&path);
		if (!strchr(".,;:!?)'\"", path[length - 1]))
			break;
	}
	return NULL;
}

static const char *text_of(const json_t *result)
{
	return json_get_text(json_array_get(json_object_get(result, "content"), 0), "text") ?: "";
}

static bool attach(struct chat *chat, const char *path, json_t *blocks, GError **error)
{
	g_autofree char *whole = absolute(chat, path), *uri = g_filename_to_uri(whole, NULL, NULL);
	json_auto_t *result =
		g_file_test(whole, G_FILE_TEST_IS_DIR)
			? conversation_call(chat->conversation, "glob",
	                                    json_pack("{s:s, s:s}", "pattern", "*", "path", path),
	                                    error)
			: conversation_call(chat->conversation, "read_file",
	                                    json_pack("{s:s}", "path", path), error);

	if (!result)
		return false;
	if (json_is_true(json_object_get(result, "isError")))
		return failure(error, "cannot attach %s, so nothing was sent", path);
	json_array_append_new(blocks, json_pack("{s:s, s:{s:s, s:s}}", "type", "resource",
	                                        "resource", "uri", uri, "text", text_of(result)));
	json_array_append(blocks,
	                  json_array_get(json_object_get(result, "content"), 1)); /* any image */
	return true;
}

bool chat_send(struct chat *chat, const char *argument, GError **error)
{
	g_autofree char *text = g_utf8_make_valid(argument, -1);
	g_autoptr(GRegex) mention = g_regex_new("(?<![^\\s(])@((?:\\\\.|\\S)+)", 0, 0, NULL);
	g_autoptr(GMatchInfo) match = NULL;
	json_auto_t *blocks = json_pack("[{s:s, s:s}]", "type", "text", "text", text),
		    *seen = json_object();

	for (g_regex_match(mention, text, 0, &match); g_match_info_matches(match);
	     g_match_info_next(match, NULL)) {
		g_autofree char *word = g_match_info_fetch(match, 1),
				*path = file_meant(chat, word);

		if (!path && strpbrk(word, "/."))
			screen_say(stderr, DIM "@%s names no file, and goes as it is.", word);
		if (!path || json_object_get(seen, path))
			continue;
		json_object_set(seen, path, json_true());
		if (!attach(chat, path, blocks, error)) {
			chat->draft = g_strdup(text);
			return false;
		}
	}
	return conversation_send(chat->conversation, g_steal_pointer(&blocks), error);
}

bool chat_run(struct chat *chat, const char *argument, GError **error)
{
	if (text_is_blank(argument))
		return failure(error, "put a command after the !");

	json_auto_t *result =
		conversation_call(chat->conversation, "bash",
	                          json_pack("{s:o}", "command", json_from_text(argument)), error);
	g_autofree char *note =
		g_strdup_printf("The user ran this command: %s\n<output>\n%s\n</output>", argument,
	                        text_of(result));

	interrupt_forgive(); /* the model should hear of a command that was stopped, too */
	return result && conversation_note(chat->conversation, note, error);
}
