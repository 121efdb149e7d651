#include "watchdog.h"
#include "outcome.h"
#include "peer.h"
#include <signal.h>
#include <sys/time.h>
#include <unistd.h>

static volatile sig_atomic_t alarms;

/* The first alarm comes 2 s after the last feeding, and then one every half second. Counting alarms and not seconds keeps
 * a pause from being taken for a hang, because a stopped process gets only one alarm however long it was stopped. */
static void on_alarm(int signal_number)
{
	(void)signal_number;
	if (++alarms < 12)
		return;

	/* A peer that was stopped right after the fork has not yet asked the kernel to kill it when its parent dies. */
	kill_peer();
	give_up(FAILED, "it hung: nothing happened for 7 seconds");
}

void feed_watchdog(void)
{
	alarms = 0;
	setitimer(ITIMER_REAL, &(struct itimerval){.it_value = {2, 0}, .it_interval = {0, 500000}}, NULL);
}

void start_watchdog(void)
{
	signal(SIGALRM, on_alarm);
	feed_watchdog();
}

void stop_watchdog(void)
{
	alarm(0);
}
