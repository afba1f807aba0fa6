#include "toolworker/jailed/worker/stopwatch.h"

#include <stdatomic.h>
#include <sys/mman.h>

/* How far it is behind the monotonic clock; or, while it is paused, minus its reading. */
static _Atomic int64_t *state;

bool stopwatch_init(GError **error)
{
	state = mmap(NULL, sizeof *state, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
	             0);
	return state != MAP_FAILED || failure_errno(error, "cannot share memory");
}

int64_t stopwatch_now(void)
{
	int64_t value = state ? *state : 0;

	return value < 0 ? -value : g_get_monotonic_time() - value;
}

void stopwatch_pause(bool paused)
{
	int64_t reading = stopwatch_now();

	*state = paused ? -reading : g_get_monotonic_time() - reading;
}
