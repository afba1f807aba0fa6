#include "agentctl/interrupt.h"

#include <glib.h>
#include <signal.h>
#include <unistd.h>

static const int caught[] = { SIGINT, SIGTERM, SIGHUP };
static volatile sig_atomic_t presses, ending_signal, insisting;

static void insist(int signal G_GNUC_UNUSED)
{
	alarm(insisting && interrupt_count() > 0);
}

void interrupt_insist(bool on)
{
	if (on)
		sigaction(SIGALRM, &(struct sigaction){ .sa_handler = insist }, NULL);
	insisting = on;
	insist(0);
}

void interrupt_note(int signal)
{
	if (signal == SIGINT)
		presses++;
	else
		ending_signal = signal;
	insist(0);
}

void interrupt_catch(void)
{
	struct sigaction note = { .sa_handler = interrupt_note }, before;

	signal(SIGPIPE, SIG_IGN);
	signal(SIGCHLD, SIG_DFL); /* if ignored, the daemons' statuses would be lost */
	for (size_t i = 0; i < G_N_ELEMENTS(caught); i++) {
		sigaction(caught[i], NULL, &before);
		if (caught[i] != SIGHUP || before.sa_handler != SIG_IGN) /* nohup */
			sigaction(caught[i], &note, NULL);
	}
}

int interrupt_count(void)
{
	return ending_signal ? INT_MAX : presses;
}

bool interrupt_forgive(void)
{
	presses = 0;
	return !ending_signal;
}

void interrupt_pass_on(void)
{
	if (ending_signal) {
		signal(ending_signal, SIG_DFL);
		raise(ending_signal);
	}
}

bool interrupt_poll(struct pollfd *fds, int count, int timeout_ms, int tolerated)
{
	struct timespec timeout = { timeout_ms / 1000, timeout_ms % 1000 * 1000000L };
	sigset_t all, usual;

	/* Held back between the check and the wait, where a signal would go unseen. */
	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, &usual);

	bool ready = interrupt_count() <= tolerated &&
	             ppoll(fds, count, timeout_ms == FOREVER ? NULL : &timeout, &usual) > 0;

	sigprocmask(SIG_SETMASK, &usual, NULL);
	return ready;
}

bool interrupt_sleep(int ms)
{
	interrupt_poll(NULL, 0, ms, 0);
	return interrupt_count() == 0;
}

bool wait_readable(int fd, int timeout_ms)
{
	return interrupt_poll(&(struct pollfd){ fd, POLLIN }, 1, timeout_ms, 0);
}
