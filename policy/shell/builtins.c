/* The commands whose effect on the shell, or whose output, can be known. */
#include "common/files.h"
#include "common/text.h"
#include "policy/shell/programs.h"
#include "policy/shell/walker.h"

static const char *operand(const struct invocation *invocation, size_t index)
{
	return index < invocation->operands->len ? invocation->operands->pdata[index] : NULL;
}

void walker_change_folder(struct walker *walker, const char *folder)
{
	const char *before = variable_get(walker, "PWD");
	g_autofree char *after = shell_path(*folder ? folder : ".", before);

	variable_set(walker, "OLDPWD", before);
	variable_set(walker, "PWD", after ? walker_keep(walker, after) : UNKNOWN);
}

static const char *cd(struct walker *walker, const struct invocation *invocation)
{
	const char *folder = operand(invocation, 0) ?: variable_get(walker, "HOME");

	if (text_equal(folder, "-"))
		folder = variable_get(walker, "OLDPWD") ?: ".";
	walker_change_folder(walker, folder);
	return NULL;
}

/* Only the top of the stack is remembered. */
static const char *pushd(struct walker *walker, const struct invocation *invocation)
{
	variable_set(walker, "DIRSTACK", invocation->cwd);
	walker_change_folder(walker, operand(invocation, 0) ?: UNKNOWN);
	return NULL;
}

static const char *popd(struct walker *walker, const struct invocation *invocation G_GNUC_UNUSED)
{
	walker_change_folder(walker, variable_get(walker, "DIRSTACK") ?: ".");
	variable_set(walker, "DIRSTACK", UNKNOWN);
	return NULL;
}

static const char *declare(struct walker *walker, const struct invocation *invocation)
{
	for (size_t i = 0; operand(invocation, i); i++) {
		const char *word = operand(invocation, i);

		if (!variable_assign(walker, word) && !variable_get(walker, word))
			variable_set(walker, word, UNKNOWN);
	}
	return NULL;
}

static const char *read_into(struct walker *walker, const struct invocation *invocation)
{
	for (size_t i = 0; operand(invocation, i); i++)
		variable_set(walker, operand(invocation, i), UNKNOWN);
	return NULL;
}

static const char *shift(struct walker *walker, const struct invocation *invocation G_GNUC_UNUSED)
{
	walker->context.arguments = NULL;
	return NULL;
}

static const char *set(struct walker *walker, const struct invocation *invocation)
{
	if (option_among(invocation, "-u") || g_strv_contains(invocation->words, "nounset"))
		walker->context.unset_is_unknown = true;
	return shift(walker, invocation);
}

void walker_assume_checked(struct walker *walker)
{
	if (walker->context.unset)
		variable_set(walker, walker->context.unset, UNKNOWN);
}

static const char *test(struct walker *walker, const struct invocation *invocation G_GNUC_UNUSED)
{
	walker_assume_checked(walker);
	return NULL;
}

static const char *pwd(struct walker *walker G_GNUC_UNUSED, const struct invocation *invocation)
{
	return invocation->cwd;
}

static const char *echo(struct walker *walker, const struct invocation *invocation)
{
	const char *const *words = invocation->words + 1;

	if (text_equal(*words, "-n") || text_equal(*words, "-e"))
		words++;
	return walker_join(walker, words, " ");
}

/* Only the formats that pass text through. */
static const char *print(struct walker *walker, const struct invocation *invocation)
{
	const char *format = operand(invocation, 0);

	if (!format || option_among(invocation, "-v")) {
		variable_set(walker, format ?: "", UNKNOWN);
		return NULL;
	}
	if (g_strv_contains(WORDS("%s", "%s\\n", "%s\\0"), format))
		return walker_join(walker, words_in(invocation->operands) + 1, "\n");
	if (strchr(format, '%'))
		return NULL;

	g_auto(GStrv) lines = g_strsplit(format, "\\n", -1);

	return walker_join(walker, (const char *const *)lines, "\n");
}

static const char *cat(struct walker *walker, const struct invocation *invocation)
{
	return invocation->words[1] ? NULL : walker->context.input.text;
}

static const char *realpath_of(struct walker *walker, const struct invocation *invocation)
{
	g_autofree char *path = shell_path(operand(invocation, 0) ?: "", invocation->cwd);

	return path && !invocation->options->len ? walker_keep(walker, path) : NULL;
}

static const char *which(struct walker *walker G_GNUC_UNUSED, const struct invocation *invocation)
{
	return operand(invocation, 0);
}

static const char *shopt(struct walker *walker, const struct invocation *invocation)
{
	if (g_strv_contains(invocation->words, "dotglob"))
		variable_set(walker, DOTGLOB, option_among(invocation, "-s") ? "on" : NULL);
	return NULL;
}

/* The workspace is taken to be the repository. */
static const char *git(struct walker *walker, const struct invocation *invocation)
{
	if (!text_equal(operand(invocation, 0), "rev-parse") || option_among(invocation, "-C") ||
	    !path_is_within(invocation->cwd, walker->visit->workspace))
		return NULL;
	if (option_among(invocation, "--show-toplevel"))
		return walker->visit->workspace;
	return option_among(invocation, "--git-dir")
	               ? walker_join(walker, WORDS(walker->visit->workspace, ".git"), "/")
	               : NULL;
}

static const struct {
	const char *name;
	const char *(*run)(struct walker *walker, const struct invocation *invocation);
} builtins[] = {
	{ "cd", cd },
	{ "pushd", pushd },
	{ "popd", popd },
	{ "declare", declare },
	{ "export", declare },
	{ "local", declare },
	{ "readonly", declare },
	{ "typeset", declare },
	{ "getopts", read_into },
	{ "mapfile", read_into },
	{ "read", read_into },
	{ "readarray", read_into },
	{ "set", set },
	{ "shift", shift },
	{ "shopt", shopt },
	{ "[", test },
	{ "test", test },
	{ "cat", cat },
	{ "echo", echo },
	{ "git", git },
	{ "printf", print },
	{ "pwd", pwd },
	{ "realpath", realpath_of },
	{ "which", which },
};

const char *walk_builtin(struct walker *walker, const struct invocation *invocation)
{
	const char *name = invocation->program;

	for (size_t i = 0; i < G_N_ELEMENTS(builtins); i++)
		if (*name == *builtins[i].name && strcmp(name, builtins[i].name) == 0)
			return builtins[i].run(walker, invocation);
	return NULL;
}
