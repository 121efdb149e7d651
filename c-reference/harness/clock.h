/* Taking time stamps, choosing the clock that they come from, and measuring its rate, overhead and step. */
#pragma once
#include "basics.h"
#include "counter.h"
#include <time.h>

enum clock_choice { CLOCK_AUTO, CLOCK_COUNTER, CLOCK_FALLBACK };

/* Whether stamps come from CLOCK_MONOTONIC, whose ticks are nanoseconds, and not from the CPU's counter. */
extern bool use_monotonic;
/* A first estimate of the ticks in a second. It is good enough for deadlines and witnesses, but not for figures. */
extern double rough_hz;
/* The ticks that an empty measurement takes. */
extern double clock_overhead;
/* The clock's resolution: the ticks by which it advances at a time. */
extern double clock_step;

/* Chooses the clock, and sets the four variables above. */
void start_clock(enum clock_choice choice, bool stamps_on_two_cpus);
/* The ticks in a second, measured over all the time since `start_clock`. */
double calibrated_hz(void);
/* The length of a timed interval in nanoseconds, less the clock's overhead. */
double net_ns(int64_t ticks);

static inline const char *clock_name(void)
{
	return use_monotonic ? "monotonic" : COUNTER_NAME;
}

static inline int64_t monotonic_ns(void)
{
	struct timespec time;
	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000000000 + time.tv_nsec;
}

static inline int64_t now(void)
{
	return __builtin_expect(use_monotonic, 0) ? monotonic_ns() : read_counter();
}

/* Takes the stamp that begins a timed region. The speed of short code depends on its offset in a page, so the region
 * starts on a page, whatever code comes before it. */
#if defined(__x86_64__)
#define ALIGN_CODE() __asm__ volatile("jmp 1f\n .balign 4096, 0xcc\n1:")
#else
#define ALIGN_CODE() __asm__ volatile("b 1f\n .balign 4096\n1:")
#endif
#define OPENING_STAMP(read) ({ ALIGN_CODE(); read(); })

/* The ticks that the statements take. The clock is chosen before the opening stamp, so that the choice is not timed. */
#define TIMED(...) (use_monotonic ? TIMED_WITH(monotonic_ns, __VA_ARGS__) : TIMED_WITH(read_counter, __VA_ARGS__))
#define TIMED_WITH(read, ...) ({ int64_t start_ = OPENING_STAMP(read); __VA_ARGS__; read() - start_; })
