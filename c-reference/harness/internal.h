/* What the parts of the harness share among themselves. */
#pragma once
#include "harness.h"

enum { MEASURED = 0, FAILED = 1, BAD_INPUT = 2, UNSUPPORTED = 3 };
enum clock_choice { CLOCK_AUTO, CLOCK_COUNTER, CLOCK_FALLBACK };

struct probe {
	const char *name;
	const struct test_case *cases;
	size_t case_count;
	struct probe_option *options;
	size_t option_count;
};

/* options.c: it exits after --help or --list, and on a wrong argument. */
struct request {
	/* A bit for each case that was named. */
	unsigned chosen;
	int64_t time_ns, sample_limit;
	enum clock_choice clock_choice;
	bool mitigate[2], raw;
};
struct request read_command_line(int argc, char **argv, const struct probe *probe);

/* inherited.c */
void reset_inherited_state(void);

/* cpus.c */
bool choose_cpus(void);
void pin(int to_cpu);

/* clock.c: the floor and the step are in ticks. */
extern double rough_hz, clock_floor, clock_step;
void start_clock(enum clock_choice choice, bool stamps_on_two_cpus);
double calibrated_hz(void);

/* samples.c */
struct tally {
	int64_t count, min, max, longest_pause;
	double sum;
};
extern struct tally tally;
/* A limit of 0 samples leaves it to the time. */
void set_budget(int64_t ns, int64_t samples);
/* Steps through the occupied bins, from *bin = 0. */
bool next_bin(size_t *bin, int64_t *ticks, int64_t *count);
struct usage usage_so_far(void);
void subtract_usage(struct usage *from, struct usage earlier);

/* watchdog.c */
void start_watchdog(void);
void feed_watchdog(void);

/* peer.c */
/* Returns what a peer process used before it was ready. */
struct usage end_peers(void);

/* report.c */
void begin_report(const char *probe, const struct test_case *test_case, bool for_driver);
void report_figures(void);
__attribute__((noreturn)) void give_up(int status, const char *reason);
__attribute__((noreturn)) void give_up_on_clock(void);
void report_reason(int status, const char *reason);
