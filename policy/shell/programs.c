#include "policy/shell/programs.h"

#include "common/text.h"

#define SHELL ROLE_SHELL, "-o +o -O +O --rcfile --init-file", .inert = "-n --version --help"

static const struct program programs[] = {
	{ "builtin", ROLE_WRAPPER },
	{ "busybox", ROLE_WRAPPER },
	{ "chroot", ROLE_WRAPPER, "--userspec --groups", .own_operands = 1 },
	{ "chrt", ROLE_WRAPPER, .own_operands = 1 },
	{ "command", ROLE_WRAPPER, .inert = "-v -V" },
	{ "doas", ROLE_WRAPPER, "-u -C" },
	{ "env", ROLE_WRAPPER, "-u --unset -C --chdir -S --split-string", "-S --split-string",
	  "-C --chdir" },
	{ "exec", ROLE_WRAPPER, "-a" },
	{ "fakeroot", ROLE_WRAPPER, "-i -s" },
	{ "flock", ROLE_WRAPPER, "-w --timeout -E -c --command", "-c --command",
	  .own_operands = 1 },
	{ "ionice", ROLE_WRAPPER, "-c --class -n --classdata" },
	{ "ltrace", ROLE_WRAPPER, "-e -o -p -s" },
	{ "nice", ROLE_WRAPPER, "-n --adjustment" },
	{ "nohup", ROLE_WRAPPER },
	{ "pkexec", ROLE_WRAPPER, "--user" },
	{ "prlimit", ROLE_WRAPPER },
	{ "script", ROLE_WRAPPER, "-c --command", "-c --command", .own_operands = 1 },
	{ "setsid", ROLE_WRAPPER },
	{ "stdbuf", ROLE_WRAPPER, "-i -o -e" },
	{ "strace", ROLE_WRAPPER, "-e -o -p -s -E -P -u" },
	{ "su", ROLE_WRAPPER, "-c --command -s --shell", "-c --command", .own_operands = 1 },
	{ "sudo", ROLE_WRAPPER, "-u --user -g --group -p -C -D --chdir", .folder = "-D --chdir" },
	{ "taskset", ROLE_WRAPPER, .own_operands = 1 },
	{ "time", ROLE_WRAPPER, "-f --format -o --output" },
	{ "timeout", ROLE_WRAPPER, "-s --signal -k --kill-after", .own_operands = 1 },
	{ "unbuffer", ROLE_WRAPPER },
	{ "unshare", ROLE_WRAPPER },
	{ "valgrind", ROLE_WRAPPER },
	{ "xargs", ROLE_XARGS,
	  "-a -d -E -I -L -n -P -s --arg-file --delimiter --max-args --max-procs" },

	{ "eval", ROLE_EVAL },
	{ "watch", ROLE_EVAL, "-n --interval" },
	{ "trap", ROLE_TRAP, .inert = "-l -p" },
	{ ".", ROLE_SHELL },
	{ "source", ROLE_SHELL },
	{ "ash", SHELL },
	{ "bash", SHELL },
	{ "dash", SHELL },
	{ "ksh", SHELL },
	{ "sh", SHELL },
	{ "zsh", SHELL },

	{ "fish", ROLE_INTERPRETER, "-c", "-c" },
	{ "node", ROLE_INTERPRETER, "-e --eval -p --print -r", "-e --eval -p --print" },
	{ "perl", ROLE_INTERPRETER, "-e -E -I -M", "-e -E" },
	{ "php", ROLE_INTERPRETER, "-r -d", "-r" },
	{ "python", ROLE_INTERPRETER, "-c -m -W -X", "-c -m" },
	{ "python3", ROLE_INTERPRETER, "-c -m -W -X", "-c -m" },
	{ "ruby", ROLE_INTERPRETER, "-e -I -r", "-e" },

	{ "find", ROLE_FIND },
	{ "kill", ROLE_KILL, "-s -n --signal" },

	/* Listed so that an option's value is not taken for an operand. */
	{ "chmod", ROLE_PLAIN, "--reference" },
	{ "chown", ROLE_PLAIN, "--reference --from" },
	{ "git", ROLE_PLAIN, "-C -c --git-dir --work-tree --namespace -e --exclude -m --source" },
	{ "mv", ROLE_PLAIN, "-t --target-directory -S --suffix" },
	{ "rsync", ROLE_PLAIN, "-e --rsh -f --filter --exclude --include --exclude-from" },
	{ "systemctl", ROLE_PLAIN, "-t --type -p --property -M -H" },
};

const struct program *program_find(const char *name)
{
	static const struct program plain;

	for (size_t i = 0; i < G_N_ELEMENTS(programs); i++)
		if (*name == *programs[i].name && strcmp(name, programs[i].name) == 0)
			return &programs[i];
	return &plain;
}

static bool listed(const char *name, const char *list)
{
	for (size_t length; list && *list; list += length + (list[length] == ' ')) {
		length = strcspn(list, " ");
		if (strncmp(list, name, length) == 0 && !name[length])
			return true;
	}
	return false;
}

const struct flag *option_among(const struct invocation *invocation, const char *names)
{
	for (size_t i = 0; i < invocation->options->len; i++) {
		const struct flag *option = &g_array_index(invocation->options, struct flag, i);

		if (listed(option->name, names))
			return option;
	}
	return NULL;
}

struct reader {
	const struct program *program;
	const char *const *next;
	GArray *options;
	GStringChunk *text;
};

/* `attached` is the rest of the word, or null. Returns whether the option took a value. */
static bool add_option(struct reader *reader, const char *name, const char *attached)
{
	struct flag option = { name };

	if (listed(name, reader->program->valued))
		option.value = attached || !*reader->next ? attached : *reader->next++;
	g_array_append_val(reader->options, option);
	return option.value != NULL;
}

static void read_option(struct reader *reader, const char *word)
{
	if (word[1] == '-') {
		const char *equals = strchrnul(word, '=');

		add_option(reader, g_string_chunk_insert_len(reader->text, word, equals - word),
		           *equals ? equals + 1 : NULL);
		return;
	}
	if (word[2]) /* some programs have long options with one dash */
		add_option(reader, word, NULL);
	for (const char *letter = word + 1; *letter; letter++) {
		const char *name =
			g_string_chunk_insert(reader->text, (char[]){ *word, *letter, 0 });

		if (add_option(reader, name, letter[1] ? letter + 1 : NULL))
			break;
	}
}

static bool is_option(const struct program *program, const char *word)
{
	return (*word == '-' || (*word == '+' && program->role == ROLE_SHELL)) && word[1];
}

void program_read_arguments(const struct program *program, struct invocation *invocation,
                            GStringChunk *text)
{
	struct reader reader = { program, invocation->words + 1, invocation->options, text };
	bool options_ended = false;

	while (*reader.next) {
		const char *word = *reader.next++;

		if (!options_ended && text_equal(word, "--")) {
			options_ended = true;
		} else if (!options_ended && is_option(program, word)) {
			read_option(&reader, word);
			options_ended = program->role == ROLE_KILL;
		} else {
			words_add(invocation->operands, word);
			/* What follows the command is the command's. */
			options_ended |= program->role != ROLE_PLAIN &&
			                 invocation->operands->len > program->own_operands;
		}
	}
}
