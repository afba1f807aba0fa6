/* A simple command, and whatever it starts in turn: the command after a wrapper, or shell code. */
#include "common/files.h"
#include "common/text.h"
#include "policy/shell/programs.h"
#include "policy/shell/walker.h"

static const char *const names_of_stdin[] = { "-", "/dev/stdin", "/dev/fd/0", NULL };
static const char *const stay_in_the_shell[] = { "builtin", "command", NULL };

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
		.operands = words_new(),
		.cwd = variable_get(walker, "PWD"),
		.unset = walker->context.unset,
	};
}

void walker_announce(struct walker *walker, struct invocation *invocation)
{
	walker->visit->each(invocation, walker->visit->data);
	words_add(walker->started, invocation->program);
}

void walker_announce_alone(struct walker *walker, const char *const *words, unsigned traits)
{
	auto_invocation struct invocation invocation = invocation_new(walker, words);

	invocation.traits = traits;
	while (*++words)
		words_add(invocation.operands, *words);
	walker_announce(walker, &invocation);
}

/* The code that a command would run; its text is null if it runs none, or a file. */
static struct stream code_of(struct walker *walker, const struct program *program,
                             const struct invocation *invocation)
{
	const struct flag *option = option_among(invocation, program->code);
	const char *first = *words_in(invocation->operands), *text = NULL;
	bool shell = program->role == ROLE_SHELL;

	if (option)
		text = first = option->value;
	else if (program->role == ROLE_EVAL)
		text = walker_join(walker, words_in(invocation->operands), " ");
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
	const char *const *operands = words_in(invocation->operands);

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

	const char *const *words = words_in(wrapper->operands) + program->own_operands;

	if (g_strv_contains(stay_in_the_shell, program->name))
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

/* With dotglob, a star that begins a name matches dot files too. */
static void add_dot_files(struct walker *walker, GPtrArray *operands)
{
	for (size_t i = operands->len; i-- > 0;) {
		const char *word = operands->pdata[i],
			   *name = strrchr(word, '/') ? strrchr(word, '/') + 1 : word;

		if (*name == '*' && walker_spend(walker, operands->len))
			g_ptr_array_insert(
				operands, i,
				(void *)walker_join(
					walker,
					WORDS(walker_keep_part(walker, word, name - word), name),
					"."));
	}
}

static const char *run_invocation(struct walker *walker, struct invocation *invocation)
{
	const struct program *program = program_find(invocation->program);

	if (program->role == ROLE_FIND)
		return walk_find(walker, invocation);
	program_read_arguments(program, invocation, walker->text);
	if (variable_get(walker, DOTGLOB))
		add_dot_files(walker, invocation->operands);
	if (option_among(invocation, program->inert)) {
		walker_announce(walker, invocation);
		return NULL;
	}

	struct stream code = code_of(walker, program, invocation);
	size_t sources = code.writers.to - code.writers.from;

	if (sources && walker_spend(walker, sources)) {
		invocation->sources = words_in(walker->started) + code.writers.from;
		invocation->source_count = sources;
	}
	walker_announce(walker, invocation);

	if (code.text && program->role != ROLE_INTERPRETER)
		run_code(walker, program, invocation, code.text);
	else if (program->role == ROLE_WRAPPER)
		return run_wrapped(walker, program, invocation);
	else if (program->role == ROLE_XARGS)
		walk_xargs(walker, invocation);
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
