/* How late a sleep ends. The deadlines are on CLOCK_MONOTONIC, so the samples are in nanoseconds and not in ticks. */
#include "harness/harness.h"
#include <sys/prctl.h>

#define DEFAULT_SLACK_NS 50000

enum { INTERVAL, CPUS };
static struct probe_option options[] = {
	[INTERVAL] = {"interval", "200us", parse_time_ns, 1000, 1000000000, 200000},
	[CPUS] = {.name = "cpus"},
};
static long very_late;

/* Sets the timer slack, which the kernel ignores under a real-time policy, and returns the length of a sleep. */
static int64_t prepare(long slack_ns)
{
	if (options[CPUS].text)
		unsupported("the reference sleeps on one CPU only");
	need(prctl(PR_SET_TIMERSLACK, slack_ns), "set the timer slack", "allow it in the sandbox");
	if (is_real_time())
		slack_ns = 0;
	else if (prctl(PR_GET_TIMERSLACK) != slack_ns)
		unsupported("the kernel did not take the timer slack; run outside the sandbox");
	note_setting("timer_slack_ns", slack_ns);
	note_setting("interval_ns", options[INTERVAL].value);
	samples_are_ns = true;
	return options[INTERVAL].value;
}

static struct timespec timespec_of(int64_t ns)
{
	return (struct timespec){ns / 1000000000, ns % 1000000000};
}

static void record_lateness(int64_t deadline)
{
	int64_t late = monotonic_ns() - deadline;
	prove(late >= 0, "a sleep ended early");
	very_late += is_measuring() && late > 1000000;
	record(late);
}

static void relative(long slack_ns)
{
	int64_t interval = prepare(slack_ns);
	while (wants_more()) {
		struct timespec left = timespec_of(interval);
		int64_t deadline = monotonic_ns() + interval;
		RETRY(nanosleep(&left, &left));
		record_lateness(deadline);
	}
	note_count("sleeps_over_1_ms_late", very_late);
}

static void default_slack(void) { relative(DEFAULT_SLACK_NS); }
static void tight_slack(void) { relative(1); }

static void periodic(void)
{
	int64_t interval = prepare(DEFAULT_SLACK_NS);
	int64_t deadline = monotonic_ns();
	int64_t missed = 0;
	while (wants_more_before(deadline + interval)) {
		/* Deadlines that have already passed are skipped, and counted as missed. */
		int64_t passed = (monotonic_ns() - deadline) / interval;
		deadline += (passed + 1) * interval;
		missed += is_measuring() ? passed : 0;
		struct timespec until = timespec_of(deadline);
		while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL) == EINTR)
			;
		record_lateness(deadline);
	}
	note_count("sleeps_over_1_ms_late", very_late);
	note_count("missed_deadlines", missed);
}

int main(int argc, char **argv)
{
	static const struct test_case cases[] = {
		{"default", "how late nanosleep returns with the default timer slack", default_slack, BLOCKS},
		{"tight", "the same with 1 ns of slack", tight_slack, BLOCKS},
		{"periodic", "lateness against evenly spaced absolute deadlines", periodic, BLOCKS},
	};
	return run_probe(argc, argv, "sleep", cases, LENGTH(cases), options, LENGTH(options));
}
