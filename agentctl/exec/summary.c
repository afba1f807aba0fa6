#include "agentctl/exec/summary.h"

#include "agentctl/terminal/screen.h"
#include "common/meta.h"
#include "common/text.h"

enum {
	MOST_NAMED = 8,
	MOST_KEPT = 10000,
};

struct Summary {
	json_t *reached, *refused, *put_back; /* sets, in the order of first sight */
	bool has_steps;
};

Summary *summary_new(void)
{
	Summary *summary = g_new(Summary, 1);

	*summary = (Summary){ json_object(), json_object(), json_object() };
	return summary;
}

void summary_free(Summary *summary)
{
	json_decref(summary->reached);
	json_decref(summary->refused);
	json_decref(summary->put_back);
	g_free(summary);
}

static void add(json_t *set, const char *name)
{
	if (name && json_object_size(set) < MOST_KEPT)
		json_object_set_new(set, name, json_true());
}

static void add_put_back(Summary *summary, const char *paths, const char *call)
{
	if (paths && call && json_object_size(summary->put_back) < MOST_NAMED)
		json_object_set_new(summary->put_back, paths, json_string(call));
}

void summary_add(Summary *summary, const json_t *record)
{
	const char *subject = json_get_text(record, "subject");

	if (text_equal(json_get_text(record, "event"), "step"))
		summary->has_steps = true;
	else if (text_equal(json_get_text(record, "event"), "guard"))
		add_put_back(summary, json_get_text(record, "put_back"),
		             json_get_text(record, "call"));
	else if (text_equal(json_get_text(record, "outcome"), "denied"))
		add(summary->refused, subject);
	else if (json_get_text(record, "address") || json_get_text(record, "upstream"))
		add(summary->reached, subject);
}

static void print_row(const char *style, const char *label, const char *text)
{
	g_autofree char *shown = text_printable(text);

	screen_say(stderr, DIM "agentctl:" PLAIN " %s%s" PLAIN "%s", style, label, shown);
}

static void print_set(const char *style, const char *label, json_t *set)
{
	g_autoptr(GString) names = g_string_new(NULL);
	size_t count = 0;
	const char *name;
	json_t *unused;

	json_object_foreach (set, name, unused)
		if (count++ < MOST_NAMED)
			g_string_append_printf(names, "%s%s", names->len ? ", " : "", name);
	if (count > MOST_NAMED)
		g_string_append_printf(names, ", and %zu more", count - MOST_NAMED);
	if (count > 0)
		print_row(style, label, names->str);
}

/* The result's text ends with notes, each a line of the form [SOURCE: SENTENCE]. */
static void print_notes(const json_t *result)
{
	const char *text =
		json_get_text(json_array_get(json_object_get(result, "content"), 0), "text");
	g_auto(GStrv) lines = g_strsplit(text ?: "", "\n", -1);

	for (char **line = lines; *line; line++)
		if (g_regex_match_simple("^\\[(jail|undo|cancelled): .*]$", *line, G_REGEX_RAW,
		                         0)) {
			(*line)[strlen(*line) - 1] = '\0';
			print_row("", (*line)[1] == 'c' ? "cancelled: " : "",
			          strchr(*line, ' ') + 1);
		}
}

void summary_print(Summary *summary, const json_t *result, bool in_full)
{
	const char *changes = json_as_text(meta_get(result, META_CHANGES));
	const char *paths;
	json_t *call;

	add_put_back(summary, json_as_text(meta_get(result, META_PUT_BACK)),
	             json_as_text(meta_get(result, META_CALL)));
	if (in_full && changes)
		print_row("", g_str_has_prefix(changes, "git") ? "changed " : "", changes);
	if (in_full && changes && summary->has_steps)
		print_row(
			DIM,
			"`agentctl undo --turn` takes all that back; `agentctl changes` lists its steps",
			"");
	if (in_full)
		print_set("", "reached ", summary->reached);
	print_set(YELLOW, "refused ", summary->refused);
	json_object_foreach (summary->put_back, paths, call) {
		g_autofree char *text = g_strdup_printf("%s; `agentctl redo --guarded %s` keeps it",
		                                        paths, json_as_text(call));

		print_row(YELLOW, "put back ", text);
	}
	print_notes(result);
}
