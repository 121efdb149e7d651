/* What the parts of the harness share among themselves. */
#pragma once
#include "harness.h"

enum { MEASURED = 0, FAILED = 1, BAD_INPUT = 2, UNSUPPORTED = 3 };
enum clock_choice { CLOCK_AUTO, CLOCK_COUNTER, CLOCK_FALLBACK };

/* main.c */
extern int64_t time_ns, sample_limit;
extern bool raw;

/* cpus.c */
bool choose_cpus(void);
void pin(int to_cpu);

/* clock.c: the floor and the step are in ticks. */
#define UNSTEADY_CLOCK "the clock went backwards or changed its rate; try --clock monotonic"
extern double rough_hz, clock_floor, clock_step;
void start_clock(enum clock_choice choice, bool stamps_on_two_cpus);
double calibrated_hz(void);

/* samples.c */
struct tally {
	int64_t count, min, max, longest_pause;
	double sum;
};
extern struct tally tally;
/* Steps through the occupied bins, from *bin = 0. */
bool next_bin(size_t *bin, int64_t *ticks, int64_t *count);
struct usage usage_so_far(void);
void subtract_usage(struct usage *from, struct usage earlier);

/* peer.c */
void start_watchdog(void);
void feed_watchdog(void);
/* Returns what a peer process used before it was ready. */
struct usage end_peers(void);

/* report.c */
void begin_report(const char *probe, const struct test_case *test_case);
void report_figures(void);
__attribute__((noreturn)) void give_up(int status, const char *reason);
void report_reason(int status, const char *reason);
