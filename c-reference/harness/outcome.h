/* Ending a case without a figure. Each case has a process of its own, so one that can't go on says why and exits. */
#pragma once
#include "output.h"

/* The machine or its settings do not allow the case. */
__attribute__((noreturn, format(printf, 1, 2))) void unsupported(const char *format, ...);
/* The case should have worked here, and did not. */
__attribute__((noreturn, format(printf, 1, 2))) void fail(const char *format, ...);

/* Returns the result of a set-up call. If that is negative, the case is unsupported, and the reason given is
 * "can't DOING: the text of errno; REMEDY". */
long need(long result, const char *doing, const char *remedy);

/* Fails the case unless there is evidence that the timed operation really happened. */
static inline void prove(bool holds, const char *otherwise)
{
	if (!holds)
		fail("no proof of work: %s", otherwise);
}

/* These two are async-signal-safe. */
void report_reason(enum exit_status status, const char *reason);
__attribute__((noreturn)) void give_up(enum exit_status status, const char *reason);

/* Fails the case in a way that tells the driver to try again with CLOCK_MONOTONIC. */
__attribute__((noreturn)) void give_up_on_clock(void);
