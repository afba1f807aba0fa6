/* Judges each file as one command under the default policy, and runs nothing. Prints a line for
 * each: the verdict, the microseconds that judging took, the file, the rule and what it matched. */
#include <stdio.h>
#include <time.h>

#include "policy/policy.h"

static const struct place place = { "/home/user/project", "/home/user/project", "/home/user" };

/* Processor time, which a busy machine does not inflate. */
static double microseconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

static bool judge_file(const Policy *policy, const char *path, GError **error)
{
	g_autofree char *script = NULL;

	if (!g_file_get_contents(path, &script, NULL, error))
		return false;

	double start = microseconds();
	auto_ruling struct ruling ruling = policy_judge(policy, "bash", script, &place);

	printf("%s\t%.1f\t%s\t%s\t%s\n", verdict_name(ruling.verdict), microseconds() - start, path,
	       ruling.rule ?: "", ruling.detail ?: "");
	return true;
}

int main(int argc, char **argv)
{
	g_autoptr(GError) error = NULL;
	double start = microseconds();
	g_autoptr(Policy) policy = policy_load(NULL, &error);

	report("loaded the policy in %.0f microseconds", microseconds() - start);
	for (int i = 1; i < argc && !error; i++)
		judge_file(policy, argv[i], &error);
	if (error)
		report("%s", error->message);
	return error ? EXIT_FAILED : EXIT_DONE;
}
