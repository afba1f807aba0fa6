/* The walker's state, and the limits that keep its work linear in the length of the command. */
#include "policy/shell/walker.h"

enum {
	DEEPEST = 256, /* levels in all, with wrappers, braces and eval; more is unreadable */
	/* Past this, a loop or function is judged once, its variable or arguments unknown. */
	WORK_FOR_REPEATS = 1 << 17,
	/* Bytes of expansion, plus 16 for each byte of the command; more is unreadable. */
	WORK_FOR_ANY_COMMAND = 1 << 20,
	WORK_PER_BYTE = 16,
	LONGEST_CWD = 1024, /* it is copied for every relative path */
};

/* Bash or the jail sets these, so they are not empty. */
static const char *const inherited[] = {
	"BASHPID", "EPOCHSECONDS", "EUID",  "HOSTNAME", "LOGNAME", "PATH", "PPID",
	"RANDOM",  "REPLY",        "SHELL", "OPTARG",   "UID",     "USER", NULL,
};

void walker_doubt(struct walker *walker, const char *problem)
{
	if (!walker->problem)
		walker->problem = problem;
}

bool walker_spend(struct walker *walker, size_t work)
{
	walker->work += work;
	if (walker->work > walker->most_work)
		walker_doubt(walker, "it expands to too much text");
	return walker->work <= walker->most_work;
}

bool walker_can_repeat(const struct walker *walker)
{
	return walker->work < WORK_FOR_REPEATS && walker->depth < DEEPEST / 4;
}

bool walker_descend(struct walker *walker)
{
	if (walker->depth == DEEPEST) {
		walker_doubt(walker, "it is nested too deeply");
		return false;
	}
	if (!walker_spend(walker, 1))
		return false;
	walker->depth++;
	return true;
}

const char *walker_keep_part(struct walker *walker, const char *text, size_t length)
{
	if (!walker_spend(walker, length))
		return UNKNOWN;
	return g_string_chunk_insert_len(walker->text, text, length);
}

const char *walker_keep(struct walker *walker, const char *text)
{
	return walker_keep_part(walker, text, strlen(text));
}

const char *walker_join(struct walker *walker, const char *const *words, const char *separator)
{
	g_autofree char *joined = g_strjoinv(separator, (char **)words);

	return walker_keep(walker, joined);
}

struct subshell subshell_enter(struct walker *walker)
{
	return (struct subshell){ walker->context, bindings_mark(&walker->variables),
		                  bindings_mark(&walker->functions) };
}

void subshell_leave(struct walker *walker, const struct subshell *subshell)
{
	walker->context = subshell->context;
	bindings_rewind(&walker->variables, subshell->variables);
	bindings_rewind(&walker->functions, subshell->functions);
}

const char *variable_get(const struct walker *walker, const char *name)
{
	const char *value = bindings_get(&walker->variables, name)
	                            ?: g_environ_getenv(walker->visit->environment, name);

	if (!value && (walker->context.unset_is_unknown || g_strv_contains(inherited, name)))
		return UNKNOWN;
	return value;
}

void variable_set(struct walker *walker, const char *name, const char *value)
{
	bindings_set(&walker->variables, name, value);
}

bool variable_assign(struct walker *walker, const char *word)
{
	size_t length = shell_name_length(word);
	const char *rest = word + length;

	if (!length || !*rest || !strchr("=+[", *rest) || !strchr(rest, '='))
		return false;
	variable_set(walker, walker_keep_part(walker, word, length),
	             *rest == '=' ? rest + 1 : UNKNOWN);
	return true;
}

char *shell_path(const char *word, const char *cwd)
{
	if (*word != '/' && (!*word || *word == *UNKNOWN || *cwd != '/' ||
	                     strnlen(cwd, LONGEST_CWD) == LONGEST_CWD))
		return NULL;

	g_autofree char *path = g_canonicalize_filename(word, *word == '/' ? "/" : cwd);

	/* POSIX lets "//" differ from "/", so GLib keeps it; on Linux it does not. */
	return g_strdup(path + (path[1] == '/'));
}

bool shell_visit(const char *command, const struct shell_visit *visit, GError **error)
{
	g_autoptr(GPtrArray) pool = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GPtrArray) started = g_ptr_array_new();
	g_autoptr(GStringChunk) text = g_string_chunk_new(1024);
	struct walker walker = {
		.visit = visit,
		.pool = pool,
		.text = text,
		.started = started,
		.variables = bindings_new(),
		.functions = bindings_new(),
		.most_work = WORK_FOR_ANY_COMMAND + WORK_PER_BYTE * strlen(command),
	};

	variable_set(&walker, "HOME", visit->home);
	variable_set(&walker, "PWD", visit->cwd);
	walk_code(&walker, command);
	bindings_clear(&walker.variables);
	bindings_clear(&walker.functions);
	return !walker.problem || failure(error, "%s", walker.problem);
}
