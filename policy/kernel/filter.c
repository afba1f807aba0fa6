#include "policy/kernel/filter.h"

#include <linux/filter.h>
#include <seccomp.h>
#include <sys/prctl.h>

#include "common/scope.h"

enum {
	LOAD = BPF_LD | BPF_W | BPF_ABS,
	AND = BPF_ALU | BPF_AND | BPF_K,
	IF_EQUAL = BPF_JMP | BPF_JEQ | BPF_K,
	IF_AT_LEAST = BPF_JMP | BPF_JGE | BPF_K,
	JUMP = BPF_JMP | BPF_JA,
	RETURN = BPF_RET | BPF_K,
	FIRST_X32_CALL = 1 << 30, /* those claim to be x86-64's */
};

/* What to do with the calls from this number up to the next span's. */
struct span {
	unsigned first;
	const GArray *steps;
};

#define STEP(steps, i) g_array_index(steps, struct sock_filter, i)

static GArray *steps_new(void)
{
	return g_array_new(false, false, sizeof(struct sock_filter));
}

static void emit(GArray *steps, uint16_t code, uint32_t operand)
{
	g_array_append_val(steps, ((struct sock_filter){ code, .k = operand }));
}

Filter *filter_new(void)
{
	return g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
}

/* A filter computes with 32 bits. */
static void test_half(GArray *steps, const struct condition *condition, bool upper)
{
	uint32_t mask = condition->mask >> 32 * upper, value = condition->value >> 32 * upper;
	size_t place = offsetof(struct seccomp_data, args) + condition->argument * sizeof(uint64_t);

	if (!mask)
		return;
	emit(steps, LOAD, place + (upper == (G_BYTE_ORDER == G_LITTLE_ENDIAN) ? 4 : 0));
	emit(steps, AND, mask);
	emit(steps, IF_EQUAL, value);
}

void filter_add(Filter *filter, const char *name,
                const struct condition conditions[MOST_CONDITIONS], uint32_t action)
{
	int number = seccomp_syscall_resolve_name(name);

	if (number < 0)
		return;
	while (filter->len <= (unsigned)number + 1) /* the last stands for all that are higher */
		g_ptr_array_add(filter, steps_new());

	GArray *steps = filter->pdata[number];
	unsigned first = steps->len;

	for (size_t i = 0; conditions && i < MOST_CONDITIONS; i++) {
		test_half(steps, &conditions[i], false);
		test_half(steps, &conditions[i], true);
	}
	emit(steps, RETURN, action);
	for (unsigned i = first; i < steps->len; i++)
		if (STEP(steps, i).code == IF_EQUAL) /* if not, on to the next rule */
			STEP(steps, i).jf = steps->len - i - 1;
}

static bool are_same(const GArray *a, const GArray *b)
{
	return a->len == b->len &&
	       (a->len == 0 || memcmp(a->data, b->data, a->len * sizeof(struct sock_filter)) == 0);
}

/* A binary search, since the kernel tries every number as it loads a filter. */
static void emit_search(GArray *program, const struct span *spans, size_t count, uint32_t otherwise)
{
	size_t half = count / 2;
	unsigned test = program->len;

	if (count == 1) {
		g_array_append_vals(program, spans->steps->data, spans->steps->len);
		return emit(program, RETURN, otherwise);
	}
	emit(program, IF_AT_LEAST, spans[half].first);
	emit(program, JUMP, 0); /* a test itself cannot jump so far */
	emit_search(program, spans, half, otherwise);
	STEP(program, test).jf = 1;
	STEP(program, test + 1).k = program->len - test - 2;
	emit_search(program, spans + half, count - half, otherwise);
}

bool filter_load(const Filter *filter, uint32_t otherwise, GError **error)
{
	const struct sock_filter kill_strangers[] = {
		BPF_STMT(LOAD, offsetof(struct seccomp_data, arch)),
		BPF_JUMP(IF_EQUAL, seccomp_arch_native(), 0, 3),
		BPF_STMT(LOAD, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(IF_EQUAL, UINT32_MAX, 2, 0), /* how a tracer skips a call */
		BPF_JUMP(IF_AT_LEAST, FIRST_X32_CALL, 0, 1),
		BPF_STMT(RETURN, SECCOMP_RET_KILL_THREAD),
	};
	g_autoptr(GArray) program =
		g_array_append_vals(steps_new(), kill_strangers, G_N_ELEMENTS(kill_strangers));
	g_autofree struct span *spans = g_new(struct span, filter->len);
	size_t count = 0;

	if (filter->len == 0)
		return failure(error, "libseccomp knows no system call of this architecture");
	for (unsigned number = 0; number < filter->len; number++)
		if (count == 0 || !are_same(filter->pdata[number], spans[count - 1].steps))
			spans[count++] = (struct span){ number, filter->pdata[number] };
	emit_search(program, spans, count, otherwise);
	return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
	             &(struct sock_fprog){ program->len, &STEP(program, 0) }) == 0 ||
	       failure_errno(error, "cannot load a seccomp filter");
}
