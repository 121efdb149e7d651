#include "inherited.h"
#include "output.h"
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>

void reset_inherited_state(void)
{
	/* If a standard stream were closed, the next file to be opened would take its number. */
	for (int stream = 0; stream < 3; stream++)
		if (fcntl(stream, F_GETFD) < 0 && open("/dev/null", O_RDWR) < 0)
			exit(FAILED);

	/* Ignoring a signal for a moment discards one that is pending. */
	const int ours[] = {SIGALRM, SIGCHLD, SIGUSR1};
	for (size_t i = 0; i < LENGTH(ours); i++) {
		signal(ours[i], SIG_IGN);
		signal(ours[i], SIG_DFL);
	}

	/* A write that fails should return an error, and not kill the process. */
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);

	sigset_t none;
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);

	/* This is the kernel's default, in nanoseconds. */
	prctl(PR_SET_TIMERSLACK, 50000UL);

	int policy = sched_getscheduler(0) & ~SCHED_RESET_ON_FORK;
	if (policy == SCHED_BATCH || policy == SCHED_IDLE)
		sched_setscheduler(0, SCHED_OTHER, &(struct sched_param){0});
}

bool is_real_time(void)
{
	int policy = sched_getscheduler(0) & ~SCHED_RESET_ON_FORK;
	return policy == SCHED_FIFO || policy == SCHED_RR || policy == SCHED_DEADLINE;
}
