/* Seccomp filters, as the kernel runs them. */
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "policy/kernel/filter.h"
#include "tests/support/scratch.h"

enum {
	FILTERS = 100,
	RULES = 150, /* so many that jumps have to be long */
	TRIES = 400,
	ARGUMENTS = 6,
};

/* Calls that do nothing, and ignore the arguments that a filter sees. */
static const struct {
	const char *name;
	long number;
} calls[] = {
	{ "getpid", SYS_getpid },   { "getppid", SYS_getppid },         { "gettid", SYS_gettid },
	{ "getuid", SYS_getuid },   { "geteuid", SYS_geteuid },         { "getgid", SYS_getgid },
	{ "getegid", SYS_getegid }, { "sched_yield", SYS_sched_yield },
};

struct rule {
	size_t call;
	struct condition conditions[MOST_CONDITIONS];
};

/* Few bits, at the ends of each half, so that conditions often hold. */
static uint64_t some_bits(GRand *random)
{
	uint64_t bits = 0;

	for (const int *bit = (int[]){ 0, 31, 32, 63, -1 }; *bit >= 0; bit++)
		bits |= (uint64_t)g_rand_boolean(random) << *bit;
	return bits;
}

static struct rule some_rule(GRand *random)
{
	struct rule rule = { g_rand_int_range(random, 0, G_N_ELEMENTS(calls)) };

	for (int i = g_rand_int_range(random, 0, 20) ? 0 : MOST_CONDITIONS; i < MOST_CONDITIONS;
	     i++) {
		uint64_t mask = g_rand_boolean(random) ? UINT64_MAX : some_bits(random);

		rule.conditions[i] = (struct condition){ g_rand_int_range(random, 0, ARGUMENTS),
			                                 mask, some_bits(random) & mask };
	}
	return rule;
}

static bool fits(const struct rule *rule, size_t call, const uint64_t *arguments)
{
	for (const struct condition *each = rule->conditions;
	     each < rule->conditions + MOST_CONDITIONS; each++)
		if ((arguments[each->argument] & each->mask) != each->value)
			return false;
	return rule->call == call;
}

/* Each rule fails with its own number, from 1. */
static bool kernel_agrees(int seed)
{
	GRand *random = g_rand_new_with_seed(seed);
	Filter *filter = filter_new();
	struct rule rules[RULES];
	int count = g_rand_int_range(random, 1, RULES + 1);

	for (int i = 0; i < count; i++) {
		rules[i] = some_rule(random);
		filter_add(filter, calls[rules[i].call].name, rules[i].conditions,
		           FAIL_WITH(i + 1));
	}
	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ||
	    !filter_load(filter, SECCOMP_RET_ALLOW, NULL))
		return false;
	for (int i = 0; i < TRIES; i++) {
		size_t call = g_rand_int_range(random, 0, G_N_ELEMENTS(calls));
		uint64_t given[ARGUMENTS];
		int first = 0;

		for (int j = 0; j < ARGUMENTS; j++)
			given[j] = some_bits(random);
		while (first < count && !fits(&rules[first], call, given))
			first++;

		long result = syscall(calls[call].number, given[0], given[1], given[2], given[3],
		                      given[4], given[5]);

		if ((result < 0 ? errno : 0) != (first < count ? first + 1 : 0))
			return false;
	}
	return true;
}

static int status_of(bool (*work)(int), int argument)
{
	pid_t child = fork();
	int status = -1;

	if (child == 0) /* a sanitizer's _exit() would make calls that the filter spoils */
		syscall(SYS_exit_group, !work(argument));
	assert_int_equal(waitpid(child, &status, 0), child);
	return status;
}

static void the_first_rule_that_fits_decides(void **state)
{
	for (int seed = 0; seed < FILTERS; seed++)
		if (status_of(kernel_agrees, seed) != 0)
			fail_msg("the kernel disagrees with filter %d", seed);
}

static bool load_with_one_rule(uint32_t otherwise)
{
	Filter *filter = filter_new();

	filter_add(filter, "exit_group", NULL, SECCOMP_RET_ALLOW);
	filter_add(filter, "no_such_call", NULL, SECCOMP_RET_ALLOW);
	return setrlimit(RLIMIT_CORE, &(struct rlimit){ 0 }) == 0 &&
	       prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && filter_load(filter, otherwise, NULL);
}

static bool is_refused(int number)
{
	return load_with_one_rule(FAIL_WITH(EDOM)) && syscall(number, -1, 0, 0) < 0 &&
	       errno == EDOM;
}

static void calls_below_and_above_all_rules_get_the_default(void **state)
{
	for (const int *number =
	             (int[]){ SYS_read, SYS_exit_group - 1, SYS_exit_group + 1, 9999, -1, -2 };
	     *number != -2; number++)
		assert_int_equal(status_of(is_refused, *number), 0);
}

#ifdef __x86_64__
static bool call_as_stranger(int as_x32)
{
	long result = 20; /* getpid, to an i386 */

	if (!load_with_one_rule(SECCOMP_RET_ALLOW))
		return false;
	if (as_x32)
		syscall(SYS_getpid | 1 << 30);
	else
		__asm__ volatile("int $0x80" : "+a"(result) : : "r8", "r9", "r10", "r11");
	return true;
}
#endif

static void another_architectures_call_kills(void **state)
{
#ifdef __x86_64__
	assert_int_equal(WTERMSIG(status_of(call_as_stranger, true)), SIGSYS);
	/* A kernel without 32-bit programs kills it too, by another signal. */
	assert_true(WIFSIGNALED(status_of(call_as_stranger, false)));
#else
	skip_because("only x86-64 lets a program make another architecture's calls");
#endif
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_first_rule_that_fits_decides),
		cmocka_unit_test(calls_below_and_above_all_rules_get_the_default),
		cmocka_unit_test(another_architectures_call_kills),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
