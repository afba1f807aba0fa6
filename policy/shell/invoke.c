/* A simple command, and whatever it starts in turn: the command after a wrapper, or shell code. */
#include "common/files.h"
#include "common/text.h"
#include "policy/shell/programs.h"
#include "policy/shell/walker.h"

static const char *const names_of_stdin[] = { "-", "/dev/stdin", "/dev/fd/0", NULL };

static void invocation_clear(struct invocation *invocation)
{
	g_array_unref(invocation->options);
	g_ptr_array_unref(invocation->operands);
}

#define auto_invocation __attribute__((cleanup(invocation_clear)))

/* A project's own ./bin/reboot is not the system's. */
static const char *program_name(struct walker *walker, const char *word)
{
	const char *slash = strrchr(word, '/'), *workspace = walker->visit->workspace;

	if (!slash)
		return word;

	g_autofree char *path = shell_path(word, variable_get(walker, "PWD"));

	if (!path || !path_is_within(path, workspace))
		return slash + 1;
	return walker_join(walker, WORDS(".", path + strlen(workspace)), "");
}

static struct invocation invocation_new(struct walker *walker, const char *const *words)
{
	return (struct invocation){
		.program = program_name(walker, *words),
		.words = words,
		.options = g_array_new(false, false, sizeof(struct flag)),
		.operands = g_ptr_array_new_null_terminated(8, NULL, true),
		.cwd = variable_get(walker, "PWD"),
		.unset = walker->context.unset,
	};
}

static const char *const *operands_of(const struct invocation *invocation)
{
	return (const char *const *)invocation->operands->pdata;
}

void walker_announce(struct walker *walker, struct invocation *invocation)
{
	walker->visit->each(invocation, walker->visit->data);
	g_ptr_array_add(walker->started, (void *)invocation->program);
}

void walker_announce_alone(struct walker *walker, const char *const *words, unsigned traits)
{
	auto_invocation struct invocation invocation = invocation_new(walker, words);

	invocation.traits = traits;
	while (*++words)
		g_ptr_array_add(invocation.operands, (void *)*words);
	walker_announce(walker, &invocation);
}

/* The code that a command would run; its text is null if it runs none, or a file. */
static struct stream code_of(struct walker *walker, const struct program *program,
                             const struct invocation *invocation)
{
	const struct flag *option = option_among(invocation, program->code);
	const char *first = *operands_of(invocation), *text = NULL;
	bool shell = program->role == ROLE_SHELL;

	if (option)
		text = first = option->value;
	else if (program->role == ROLE_EVAL)
		text = walker_join(walker, operands_of(invocation), " ");
	else if (program->role == ROLE_TRAP || (shell && option_among(invocation, "-c")))
		text = first;
	else if (!shell && program->role != ROLE_INTERPRETER)
		return (struct stream){ 0 };
	else if (!first || g_strv_contains(names_of_stdin, first) ||
	         (shell && option_among(invocation, "-s")))
		return walker->context.input;

	/* As in sh -c "$(curl ...)", or sh <(curl ...). */
	return (struct stream){ text, first && *first == *UNKNOWN ? walker->context.substituted
		                                                  : (struct span){ 0 } };
}

static void run_code(struct walker *walker, const struct program *program,
                     const struct invocation *invocation, const char *code)
{
	if (text_equal(program->name, "eval")) {
		walk_code(walker, code);
		return;
	}

	struct subshell subshell = subshell_enter(walker);
	const char *const *operands = operands_of(invocation);

	if (code == walker->context.input.text)
		walker->context.input = (struct stream){ 0 };
	/* sh -c CODE NAME ARGUMENTS... */
	walker->context.arguments = code == operands[0] && operands[1] ? operands + 2 : NULL;
	if (program->role == ROLE_TRAP) /* it runs later, when more is set */
		walker->context.unset_is_unknown = true;
	walk_code(walker, code);
	subshell_leave(walker, &subshell);
}

static const char *run_wrapped(struct walker *walker, const struct program *program,
                               const struct invocation *wrapper)
{
	if (wrapper->operands->len <= program->own_operands)
		return NULL;

	const char *const *words = operands_of(wrapper) + program->own_operands;

	if (g_strv_contains(WORDS("builtin", "command"),
	                    program->name)) /* these stay in the shell */
		return walk_program(walker, words);

	struct subshell subshell = subshell_enter(walker);
	const struct flag *folder = option_among(wrapper, program->folder);

	if (folder && folder->value)
		walker_change_folder(walker, folder->value);
	while (*words && (text_equal(*words, "-") || variable_assign(walker, *words)))
		words++;

	const char *output = *words ? walk_program(walker, words) : NULL;

	subshell_leave(walker, &subshell);
	return output;
}

static void run_xargs(struct walker *walker, const struct invocation *xargs)
{
	const struct flag *replace = option_among(xargs, "-I -i --replace");
	const char *input = walker_keep(walker, walker->context.input.text ?: UNKNOWN);
	g_auto(GStrv) items = g_strsplit_set(input, " \t\n", -1);
	g_autoptr(GPtrArray) words = g_ptr_array_new_null_terminated(8, NULL, true);

	walker->context.input = (struct stream){ 0 };
	if (!xargs->operands->len)
		return;
	if (replace) {
		walk_for_each(walker, operands_of(xargs), replace->value ?: "{}",
		              (const char *const *)items);
		return;
	}
	g_ptr_array_extend(words, xargs->operands, NULL, NULL);
	for (char **item = items; *item; item++)
		if (**item)
			g_ptr_array_add(words, (void *)walker_keep(walker, *item));
	walk_program(walker, (const char *const *)words->pdata);
}

static const char *replaced(struct walker *walker, const char *word, const char *placeholder,
                            const char *item)
{
	g_autoptr(GString) result = g_string_new(NULL);

	for (const char *at;
	     *placeholder && (at = strstr(word, placeholder)) && walker_spend(walker, strlen(item));
	     word = at + strlen(placeholder))
		g_string_append(g_string_append_len(result, word, at - word), item);
	return walker_keep(walker, g_string_append(result, word)->str);
}

void walk_for_each(struct walker *walker, const char *const *words, const char *placeholder,
                   const char *const *items)
{
	for (; *words && *items && walker_spend(walker, 1); items++) {
		g_autoptr(GPtrArray) filled = g_ptr_array_new_null_terminated(8, NULL, true);

		if (!**items)
			continue;
		for (const char *const *word = words; *word; word++)
			g_ptr_array_add(filled,
			                (void *)replaced(walker, *word, placeholder, *items));
		walk_program(walker, (const char *const *)filled->pdata);
	}
}

static const char *run_invocation(struct walker *walker, struct invocation *invocation)
{
	const struct program *program = program_find(invocation->program);

	if (program->role == ROLE_FIND)
		return walk_find(walker, invocation);
	program_read_arguments(program, invocation, walker->text);
	if (option_among(invocation, program->inert)) {
		walker_announce(walker, invocation);
		return NULL;
	}

	struct stream code = code_of(walker, program, invocation);
	size_t sources = code.writers.to - code.writers.from;

	if (sources && walker_spend(walker, sources)) {
		invocation->sources =
			(const char *const *)walker->started->pdata + code.writers.from;
		invocation->source_count = sources;
	}
	walker_announce(walker, invocation);

	if (code.text && program->role != ROLE_INTERPRETER)
		run_code(walker, program, invocation, code.text);
	else if (program->role == ROLE_WRAPPER)
		return run_wrapped(walker, program, invocation);
	else if (program->role == ROLE_XARGS)
		run_xargs(walker, invocation);
	else
		return walk_builtin(walker, invocation);
	return NULL;
}

const char *walk_program(struct walker *walker, const char *const *words)
{
	size_t size = 0;

	for (const char *const *word = words; *word; word++)
		size += strlen(*word) + 1;
	if (!walker_spend(walker, size) || !walker_descend(walker))
		return NULL;

	auto_invocation struct invocation invocation = invocation_new(walker, words);
	const char *output = run_invocation(walker, &invocation);

	walker->depth--;
	return output;
}
