/* Choosing the clock, and measuring its rate, overhead and step. */
#include "internal.h"
#include <pthread.h>
#include <stdlib.h>
#if defined(__x86_64__)
#include <cpuid.h>
#endif

#define READS 1024
#define TURNS 400
#define UNDISTURBED (READS * 9 / 10)

bool use_monotonic;
double rough_hz, clock_overhead, clock_step;
static struct anchor { int64_t ticks, ns; } start;

/* One instant on both clocks: the tightest of several brackets, since the others were interrupted. */
static struct anchor anchor(void)
{
	struct anchor best = {0};
	uint64_t tightest = UINT64_MAX;
	for (int i = 0; i < 16; i++) {
		struct timespec time;
		int64_t before = now();
		clock_gettime(CLOCK_MONOTONIC_RAW, &time);
		uint64_t width = (uint64_t)(now() - before);
		if (width < tightest) {
			tightest = width;
			best = (struct anchor){before + (int64_t)(width / 2), time.tv_sec * 1000000000 + time.tv_nsec};
		}
	}
	return best;
}

static double hz_over(int64_t shortest_ns)
{
	if (use_monotonic)
		return 1e9;
	struct anchor end;
	while ((end = anchor()).ns - start.ns < shortest_ns)
		usleep(100);
	return (double)(end.ticks - start.ticks) * 1e9 / (double)(end.ns - start.ns);
}

double calibrated_hz(void)
{
	return hz_over(5000000);
}

static int ascending(const void *a, const void *b)
{
	return (*(const int64_t *)a > *(const int64_t *)b) - (*(const int64_t *)a < *(const int64_t *)b);
}

/* Returns whether the clock moves, and only forwards. */
static bool survey(void)
{
	int64_t empty[READS];
	int64_t varied[READS];
	int64_t sum = 0;
	start = anchor();
	for (int i = 0; i < READS; i++)
		empty[i] = TIMED();
	for (int i = 0; i < READS; i++)
		varied[i] = TIMED(for (int turn = 0; turn < i % 256; turn++) __asm__ volatile(""));
	qsort(empty, READS, sizeof *empty, ascending);
	qsort(varied, READS, sizeof *varied, ascending);
	for (int i = 0; i < UNDISTURBED; i++)
		sum += empty[i];
	clock_overhead = (double)sum / UNDISTURBED;
	/* Intervals of many lengths fall on multiples of the step, give or take a tick. */
	int64_t gaps[READS];
	int64_t first = now();
	size_t jumps = 0;
	size_t neighbours = 0;
	for (int i = READS / 10; i < UNDISTURBED; i++) {
		int64_t gap = varied[i] - varied[i - 1];
		neighbours += gap == 1;
		if (gap > 1)
			gaps[jumps++] = gap;
	}
	qsort(gaps, jumps, sizeof *gaps, ascending);
	clock_step = neighbours > 2 * jumps + 2 || (neighbours && !jumps) ? 1 : jumps ? (double)gaps[jumps / 2] : 0;
	for (int i = 0; i < 5000000 && !clock_step; i++)
		clock_step = (double)(now() - first);
	rough_hz = hz_over(100000);
	return empty[0] >= 0 && varied[0] >= 0 && clock_step > 0 && rough_hz > 1e3;
}

static bool is_vouched_for(void)
{
	char sources[256];
	read_file("/sys/devices/system/clocksource/clocksource0/current_clocksource", sources, sizeof sources);
	if (strstr(sources, COUNTER_CLOCK_SOURCE))
		return true;
	if (read_file("/sys/devices/system/clocksource/clocksource0/available_clocksource", sources, sizeof sources) &&
	    !strstr(sources, COUNTER_CLOCK_SOURCE))
		return false;
#if defined(__x86_64__)
	unsigned a, b, c, power_management;
	return __get_cpuid(0x80000007, &a, &b, &c, &power_management) && power_management & 1 << 8;
#else
	return true;
#endif
}

static struct { int64_t stamp; long turn; bool peer_is_pinned, skewed; } exchange;

/* The two CPUs pass stamps back and forth. One from the future shows that their counters differ. */
static void *pass_stamps(void *side)
{
	if (side) {
		pin(peer_cpu);
		STORE(exchange.peer_is_pinned, true);
	}
	int64_t deadline = monotonic_ns() + 200000000;
	for (long mine = (long)side; mine < TURNS; mine += 2) {
		for (long spins = 1; LOAD(exchange.turn) != mine; spins++)
			if (spins % 1000 == 0 && monotonic_ns() > deadline)
				return NULL;
		int64_t stamp = read_counter();
		exchange.skewed |= mine && stamp < exchange.stamp;
		exchange.stamp = stamp;
		STORE(exchange.turn, mine + 1);
	}
	return NULL;
}

static bool counters_agree(void)
{
	pthread_t peer;
	errno = pthread_create(&peer, NULL, pass_stamps, (void *)1);
	need(-errno, "start a thread", "raise the limit on processes");
	while (!LOAD(exchange.peer_is_pinned))
		usleep(50);
	pass_stamps(NULL);
	pthread_join(peer, NULL);
	/* Turns that each wait out a time slice would pass any skew. */
	return !exchange.skewed && exchange.turn == TURNS;
}

void start_clock(enum clock_choice choice, bool stamps_on_two_cpus)
{
	if (choice == CLOCK_COUNTER || (choice == CLOCK_AUTO && is_vouched_for())) {
		if (survey() && (!stamps_on_two_cpus || counters_agree()))
			return;
		if (choice == CLOCK_COUNTER)
			unsupported("the counter stands still, goes backwards, or can't be shown to agree between the CPUs; try --clock monotonic");
	}
	use_monotonic = true;
	if (!survey())
		unsupported("no clock here moves steadily forwards");
}
