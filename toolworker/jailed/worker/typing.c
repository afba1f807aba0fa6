#include "toolworker/jailed/worker/typing.h"

#include <signal.h>

#include "common/text.h"
#include "policy/shell/shell.h"
#include "toolworker/jailed/worker/command.h"

enum {
	REST_US = 150000,
	WAIT_INTERVAL_US = 5000,
	MOST_ANCESTORS = 32,
	BUSY = -1,
	/* Places in /proc/PID/stat, after the name. */
	PARENT_FIELD = 1,
	FOREGROUND_FIELD = 5,
};

static pid_t stat_field(pid_t pid, unsigned field)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/stat", pid), *text = NULL;
	const char *name_end =
		g_file_get_contents(path, &text, NULL, NULL) ? strrchr(text, ')') : NULL;
	g_auto(GStrv) fields = g_strsplit(name_end ? name_end + 2 : "", " ", -1);

	return g_strv_length(fields) > field ? (pid_t)strtol(fields[field], NULL, 10) : 0;
}

/* One that was given neither a script nor -c, and so runs what it reads. */
static bool is_listening_shell(pid_t pid)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/cmdline", pid), *words = NULL;
	size_t length = 0;

	if (!g_file_get_contents(path, &words, &length, NULL) ||
	    !g_regex_match_simple("(^-?|/)(ba|da|a|z|k|mk|fi)?sh$", words, G_REGEX_RAW, 0))
		return false;
	for (const char *last = words, *word = words + strlen(words) + 1; word < words + length;
	     last = word, word += strlen(word) + 1)
		if (*word != '-' &&
		    !g_strv_contains(WORDS("--rcfile", "--init-file", "-o", "-O"), last))
			return false;
	return true;
}

/* Appends the keys as a terminal would edit them. Returns where the unfinished line begins. */
static size_t edit_line(GString *line, const char *keys)
{
	size_t start = 0;

	for (; *keys; keys++)
		if (*keys == '\n' || *keys == '\r')
			start = g_string_append_c(line, '\n')->len;
		else if (*keys == '\003' || *keys == '\025')
			g_string_truncate(line, start);
		else if (*keys == '\b' || *keys == '\177')
			g_string_truncate(line, MAX(line->len, start + 1) - 1);
		else if (*keys == '\t' || !g_ascii_iscntrl(*keys))
			g_string_append_c(line, *keys);
	return start;
}

static GString *unfinished_line(const struct job *job)
{
	return g_string_new_len(job->line, (ssize_t)strnlen(job->line, sizeof job->line));
}

/* Earlier lines may have set any variable that this one names. */
static char **with_unknowns(char **known, const char *command)
{
	g_auto(GStrv) names = g_regex_split_simple("\\W+", command, G_REGEX_RAW, 0);
	char **environment = g_strdupv(known);

	for (char **name = names; *name; name++)
		if (**name && !text_equal(*name, "IFS"))
			environment = g_environ_setenv(environment, *name, UNKNOWN, false);
	return environment;
}

/* A shell that waits for another program gets what that leaves unread. So the text is judged then
 * too, but may well be in another language. */
struct ruling typing_judge(const Policy *policy, const struct job *job, const char *text,
                           struct place place)
{
	g_autoptr(GString) command = unfinished_line(job);
	pid_t foreground = stat_field(job->leader, FOREGROUND_FIELD), shell = foreground;

	if (strlen(text) <= LONGEST_INPUT) /* or else it will be refused */
		g_string_truncate(command, edit_line(command, text));
	for (int i = 0; shell > 1 && !is_listening_shell(shell); i++)
		shell = i < MOST_ANCESTORS ? stat_field(shell, PARENT_FIELD) : 0;
	if (shell <= 1 && is_listening_shell(job->leader)) /* its last command has just ended */
		shell = job->leader;

	g_autofree char *link = g_strdup_printf("/proc/%d/cwd", shell);
	g_autofree char *cwd = g_file_read_link(link, NULL);

	g_auto(GStrv) environment = with_unknowns(place.environment, command->str);

	place.cwd = cwd ?: place.cwd;
	place.environment = environment;

	struct ruling ruling =
		policy_judge(policy, job_input_tool.name,
	                     shell > 1 && command->len ? command->str : NULL, &place);

	if (shell == foreground || !text_equal(ruling.rule, "unreadable"))
		return ruling;
	ruling_clear(&ruling);
	return policy_judge_tool(policy, job_input_tool.name);
}

bool typing_sees_prompt(const struct job *job, int64_t lines, int64_t since)
{
	int64_t printed = job->printed_at;

	return job->lines >= lines && job->mid_line && printed > since &&
	       g_get_monotonic_time() - printed > REST_US;
}

static bool hand_over(struct job *job, const char *text, GError **error)
{
	g_autoptr(GString) line = unfinished_line(job);
	size_t length = strlen(text);
	pid_t runner = job->runner;

	if (!job->has_terminal)
		return failure(error,
		               "that job has no terminal; start one with bash and terminal=true");
	if (runner <= 0)
		return failure(error, "that job has ended");
	if (line->len + length > LONGEST_INPUT)
		return failure(
			error,
			"a terminal takes up to %d bytes at a time; put longer text in a file",
			LONGEST_INPUT);
	if (!atomic_compare_exchange_strong(&job->input_length, &(int){ 0 }, BUSY))
		return failure(error, "that job has not taken the last input yet");
	memcpy(job->input, text, length); /* NOLINT(bugprone-not-null-terminated-result) */
	job->input_length = (int)length;

	size_t unfinished = edit_line(line, text);

	g_strlcpy(job->line, line->str + unfinished, sizeof job->line);
	return kill(runner, SIGUSR1) == 0 || failure_errno(error, "cannot reach that job");
}

bool typing_send(struct job *job, const char *text, double seconds, GError **error)
{
	int64_t began = g_get_monotonic_time(),
		lines = job->lines + (strpbrk(text, "\r\n") != NULL);
	int64_t deadline = began + CLAMP(seconds, 0, LONGEST_TIMEOUT) * G_USEC_PER_SEC;

	if (!hand_over(job, text, error))
		return false;
	while (job->runner && !typing_sees_prompt(job, lines, began) &&
	       g_get_monotonic_time() < deadline)
		g_usleep(WAIT_INTERVAL_US);
	return true;
}

/* The Enter key sends a carriage return, and programs that read keys expect that. */
void typing_take(struct job *job, GString *keys)
{
	int length = job->input_length;

	for (int i = 0; i < MIN(length, LONGEST_INPUT); i++)
		if (job->input[i] != '\n' || i == 0 || job->input[i - 1] != '\r')
			g_string_append_c(keys, job->input[i] == '\n' ? '\r' : job->input[i]);
	if (length > 0)
		job->input_length = 0;
}

void typing_follow(struct job *job, GString *piece)
{
	size_t kept = 0;

	for (size_t i = 0; i < piece->len; i++) {
		char byte = piece->str[i], next = piece->str[i + 1];

		job->lines += byte == '\n';
		if (byte == '\a' || (byte == '\r' && (next == '\n' || next == '\r' || !next)))
			continue;
		piece->str[kept++] = byte;
	}
	g_string_truncate(piece, kept);
	job->printed_at = g_get_monotonic_time();
	if (kept > 0)
		job->mid_line = piece->str[kept - 1] != '\n';
}
