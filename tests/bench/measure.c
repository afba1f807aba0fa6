#include <time.h>

#include "tests/bench/bench.h"

enum {
	MOST_CONTENDERS = 8
};

double now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

static int ascending(const void *a, const void *b)
{
	return (*(const double *)a > *(const double *)b) -
	       (*(const double *)a < *(const double *)b);
}

static const char *duration(double ms)
{
	return format("%.*f ms", ms < 1 ? 3 : ms < 10 ? 2 : ms < 100 ? 1 : 0, ms);
}

double print_row(const char *title, const char *name, GArray *samples, double baseline)
{
	g_array_sort(samples, ascending);

	double median = g_array_index(samples, double, samples->len / 2);

	printf("| %s | %s | %s | %s | %s |\n", title, name, duration(median),
	       duration(g_array_index(samples, double, samples->len * 99 / 100)),
	       baseline ? format("%.2f", median / baseline) : "");
	return median;
}

void print_fact(const char *title, const char *format, ...)
{
	g_autofree char *text = FORMAT_ARGUMENTS(format);

	printf("| %s | %s | | | |\n", title, text);
}

void compare_all(const char *title, int rounds, const struct contender *contenders)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	GArray *samples[MOST_CONTENDERS];
	int order[MOST_CONTENDERS], count = 0;

	for (; contenders[count].name; count++) {
		samples[count] = g_array_new(false, false, sizeof(double));
		order[count] = count;
	}
	for (int round = -1 - rounds / 10; round < rounds; round++) /* the first few warm up */
		for (int i = 0; i < count; i++) {
			int pick = g_rand_int_range(random, i, count), which = order[pick];
			const struct contender *contender = &contenders[which];
			double took = -now_ms();

			contender->work(contender->data);
			took += now_ms();
			if (round >= 0)
				g_array_append_val(samples[which], took);
			if (contender->tidy)
				contender->tidy(contender->data);
			order[pick] = order[i];
			order[i] = which;
		}

	double baseline = 0;

	for (int i = 0; i < count; i++) {
		double median = print_row(i ? "" : title, contenders[i].name, samples[i], baseline);

		baseline = baseline ?: median;
		g_array_unref(samples[i]);
	}
}
