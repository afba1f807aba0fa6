#include "tests/support/agentctl.h"

#define CONFIGURATION "../home/.config/agentd/agentd.conf"

struct run check_status(struct run run, int status, const char *file, int line)
{
	if (run.status != status) {
		print_error("status %d, not %d, after:\n%s%s", run.status, status, run.out,
		            run.err);
		_fail(file, line);
	}
	return run;
}

void add_configuration(Scratch *scratch, const char *text)
{
	put_file(scratch, CONFIGURATION,
	         format("%s%s\n", file_text(scratch, CONFIGURATION) ?: "", text));
}

void set_model_script(Scratch *scratch, const char *const *replies)
{
	g_autofree char *script = g_strdelimit(g_strjoinv("\n", (char **)replies), "'", '"');

	put_file(scratch, "../script.jsonl", script);
	add_configuration(scratch, format("[model]\nprovider=script\nscript=%s",
	                                  scratch_path(scratch, "../script.jsonl")));
}

json_t *json_lines(const char *text)
{
	g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
	json_t *values = json_array();

	for (char **line = lines; *line && line[1]; line++)
		if (json_array_append_new(values, json_loads(*line, 0, NULL)) < 0)
			fail_msg("not JSON: %s", *line);
	return values;
}

int count_processes(const char *word)
{
	g_autoptr(GDir) processes = g_dir_open("/proc", 0, NULL);
	const char *name;
	int count = 0;

	while ((name = g_dir_read_name(processes))) {
		g_autofree char *path = g_build_filename("/proc", name, "cmdline", NULL);
		g_autofree char *words = NULL;
		size_t length;

		if (g_file_get_contents(path, &words, &length, NULL))
			count += memmem(words, length, word, strlen(word)) != NULL;
	}
	return count;
}
