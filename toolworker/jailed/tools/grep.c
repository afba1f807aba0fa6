#include <fcntl.h>
#include <sys/stat.h>

#include "common/scope.h"
#include "common/text.h"
#include "toolworker/jailed/search/scanner.h"
#include "toolworker/jailed/search/search.h"
#include "toolworker/shared/walk/beneath.h"

#define ARGS(ARG) \
	ARG(string, pattern, REQUIRED, \
	    "A Perl-style regular expression, matched against each line.") \
	ARG(string, include, OPTIONAL, \
	    "Only files that match this glob, such as *.{c,h} or src/**/*.py; after !, all others.") \
	ARG(string, path, OPTIONAL, "File or folder to search; by default, the workspace.") \
	ARG(flag, ignore_case, DEFAULT(false), "Match upper and lower case alike.") \
	ARG(count, context, DEFAULT(0), "Lines to show before and after each match.")

TOOL(grep, ARGS,
     "Search the contents of files, and list the matches as path:line:text. Skips binary files "
     "and what git ignores, unless path names it.",
     .read_only = true, .kind = "search");

enum {
	MOST_CONTEXT = 100 /* lines; more is lowered to this */
};

/* Each thread has its own, and they are summed at the end. */
struct tally {
	size_t searched, matching, lines, binary, split;
};

struct grep {
	struct search *search;
	Regex *regex;
	Results *results;
	size_t context;
	const char *prefix; /* of the paths shown; empty in the workspace */
	Scanner *scanners[SEARCH_THREADS];
	struct tally tallies[SEARCH_THREADS];
};

static void grep_clear(struct grep *grep)
{
	for (size_t i = 0; i < SEARCH_THREADS; i++)
		g_clear_pointer(&grep->scanners[i], scanner_free);
	g_clear_pointer(&grep->regex, regex_free);
	results_free(grep->results);
}

static bool search_file(struct grep *grep, unsigned thread, struct scan scan, GError **error)
{
	g_autofree char *whole =
		*grep->prefix ? g_build_filename(grep->prefix, scan.path, NULL) : NULL;
	struct tally *tally = &grep->tallies[thread];

	scan.path = whole ?: scan.path;
	if (!grep->scanners[thread])
		grep->scanners[thread] = scanner_new(grep->regex, grep->context, grep->results);

	bool done = scanner_scan(grep->scanners[thread], &scan, error);

	if (scan.read_error)
		search_unreadable(grep->search, scan.path, scan.read_error);
	tally->searched += !scan.was_binary;
	tally->matching += scan.matches > 0;
	tally->lines += scan.matches;
	tally->binary += scan.was_binary;
	tally->split += scan.was_split;
	return done;
}

static bool found(const struct walk_entry *entry, void *data, GError **error)
{
	struct grep *grep = data;

	if (entry->type != DT_REG)
		return true;

	/* By now the name may be a link's or a FIFO's. */
	auto_fd int fd = open_listed(entry->folder, entry->name);

	if (fd >= 0)
		return search_file(grep, entry->thread, (struct scan){ fd, entry->path }, error);
	if (errno != ENOENT)
		search_unreadable(grep->search, entry->path, errno);
	return true;
}

/* Models write a glob from the workspace's top as often as from `path`, and lists as `*.c,*.h`. */
static bool parse_include(struct search *search, const char *include, GError **error)
{
	bool negated = include[0] == '!';
	const char *glob = glob_within(search->workspace, include + negated) ?: include + negated;
	g_autofree char *braced = g_strdup_printf(strchr(glob, ',') ? "{%s}" : "%s", glob);
	Globs *globs = globs_new();

	*(negated ? &search->unwanted : &search->wanted) = globs;
	return globs_add(globs, ".", braced, true, error) &&
	       (text_equal(search->start, ".") || !strchr(glob, '/') ||
	        globs_add(globs, search->start, braced, true, error));
}

static bool search_path(struct grep *grep, const struct args *args, GError **error)
{
	struct search *search = grep->search;
	auto_fd int fd = -1;
	struct stat status;

	if (!workspace_open(search->workspace, search->start, O_RDONLY, &fd, error))
		return false;
	if (fstat(fd, &status) < 0)
		return failure_errno(error, "cannot examine %s", search->start);
	if (S_ISREG(status.st_mode))
		return search_file(
			grep, 0, (struct scan){ fd, search->start, .even_if_binary = true }, error);
	if (!S_ISDIR(status.st_mode))
		return failure(error, "%s is neither a regular file nor a folder", search->start);
	if (args->include && !parse_include(search, args->include, error))
		return false;
	return search_run(search, error);
}

static struct tally total(const struct grep *grep)
{
	struct tally sum = { 0 };

	for (const struct tally *each = grep->tallies; each < grep->tallies + SEARCH_THREADS;
	     each++) {
		sum.searched += each->searched;
		sum.matching += each->matching;
		sum.lines += each->lines;
		sum.binary += each->binary;
		sum.split += each->split;
	}
	return sum;
}

static void print(GString *out, const struct grep *grep, const char *pattern)
{
	struct tally sum = total(grep);
	struct shown shown = results_print(grep->results, out);

	if (sum.lines == 0)
		g_string_append_printf(out, "No matches in %zu file%s.\n", sum.searched,
		                       plural(sum.searched));
	if (sum.lines == 0 && (strstr(pattern, "\\n") || strchr(pattern, '\n')))
		g_string_append(out, "[A match cannot span lines.]\n");
	if (sum.lines == 0 && strstr(pattern, "\\|"))
		g_string_append(out, "[Alternatives are written a|b; \\| matches a bar.]\n");
	if (sum.lines == 0 && sum.binary > 0)
		g_string_append_printf(out, "[Skipped %zu binary file%s.]\n", sum.binary,
		                       plural(sum.binary));
	if (shown.cut || shown.paths < sum.matching)
		g_string_append_printf(
			out,
			"[Cut short in file %zu of %zu. In all, %zu line%s matched. Narrow "
			"the pattern, the path or include to see the rest.]\n",
			shown.paths, sum.matching, sum.lines, plural(sum.lines));
	if (sum.split > 0)
		g_string_append_printf(out, "[Searched the huge lines of %zu file%s in pieces.]\n",
		                       sum.split, plural(sum.split));
	search_explain(grep->search, sum.lines > 0, out);
}

static bool run(struct call *call, const struct args *args, GError **error)
{
	const char *path = args->path ?: ".";
	const struct workspace *place = workspace_for(call->workspace, path, false);
	g_autofree char *start = workspace_resolve(place, path, error);
	auto_search struct search search = { place, start, .found = found };
	__attribute__((cleanup(grep_clear))) struct grep grep = {
		.search = &search,
		.regex = start ? regex_new(args->pattern, args->ignore_case, error) : NULL,
		.results = results_new(SEARCH_BUDGET),
		.context = MIN(args->context, MOST_CONTEXT),
		.prefix = place == call->workspace ? "" : "/",
	};

	search.data = &grep;

	bool done = grep.regex && search_path(&grep, args, error);

	/* One minified file that defeats the pattern should not cost the matches in all others. */
	if (!done && search.finished)
		g_string_append_printf(call->output, "[Gave up on %zu file%s. Apart from that:]\n",
		                       search.failures, plural(search.failures));
	if (done || search.finished)
		print(call->output, &grep, args->pattern);
	return done;
}
