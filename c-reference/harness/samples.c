#include "samples.h"
#include "clock.h"
#include "cpus.h"
#include "outcome.h"
#include "peer.h"
#include "peer_reading.h"
#include "run_queue.h"
#include "slices.h"
#include "watchdog.h"
#include "witness.h"
#include <sched.h>
#include <string.h>
#include <sys/mman.h>

#define BUFFER_SAMPLES 4096
/* The buffer is drained and the watchdog is fed about this often, however slowly the samples come. */
#define LONGEST_FILL_NS 250000000

long batch = 1;
bool samples_are_ns;
struct usage used;
const char *no_witness_code;

static int64_t time_ns;
static int64_t sample_limit;
static bool has_peer_cpu;

/* This has a mapping of its own, which is kept out of forked children so that it does not slow a fork. */
static struct {
	int64_t buffer[BUFFER_SAMPLES];
	struct histogram histogram;
} *store;
/* How many samples the buffer holds, and at how many it is drained. */
static int64_t filled;
static int64_t fill_limit;

static bool warm;
static int64_t warm_up_samples;

/* These are stamps. A phase is either the warm-up or the measurement after it. */
static int64_t phase_end;
static int64_t next_drain;
static int64_t next_cut;
static int64_t watchdog_fed;

/* A turn of the sampling loop lasts from one call of `wants_more` to the next. */
static int64_t turn_began;
static int64_t shortest_turn = INT64_MAX;
static int64_t longest_turn;

static struct {
	struct usage usage;
	int64_t busy_ns;
	int64_t monotonic_ns;
} at_start;

void prepare_sampling(int64_t ns, int64_t samples, bool on_two_cpus)
{
	time_ns = ns;
	sample_limit = samples;
	has_peer_cpu = on_two_cpus;
	no_witness_code = start_witnesses();
}

static int64_t ticks_in(int64_t ns)
{
	return (int64_t)((double)ns * rough_hz / 1e9);
}

static int64_t warm_up_ns(void)
{
	if (sample_limit)
		return 5000000;
	return time_ns < 200000000 ? time_ns / 10 : 20000000;
}

static void begin_sampling(void)
{
	store = mmap(NULL, sizeof *store, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	need(-(store == MAP_FAILED), "map memory", "raise the limit on memory");
	need(madvise(store, sizeof *store, MADV_DONTFORK), "keep memory out of children", "allow it in the sandbox");
	/* The buffer is touched now, so that recording a sample never causes a page fault. */
	memset(store->buffer, 1, sizeof store->buffer);

	watch_run_queues(pinned_peer(), has_peer_cpu);
	/* A case on two CPUs that has started no peer uses a kernel thread on the other one. That thread can't run a signal
	 * handler, so a thread of ours must read the witnesses there. */
	if (has_peer_cpu && !has_peer_readings() && !no_witness_code)
		start_idle_peer();
	next_cut = no_witness_code ? INT64_MAX : 0;

	at_start.busy_ns = samples_are_ns ? busy_ns() : 0;
	at_start.monotonic_ns = monotonic_ns();
	at_start.usage = usage_so_far();
	watchdog_fed = now();
	phase_end = watchdog_fed + ticks_in(warm_up_ns());
}

/* A case that mostly sleeps preempts another task as soon as it wakes, so it hardly waits in the run queue. The other
 * task shows only in the time that the CPU was busy. */
static void mark_crowded_if_cpu_was_busy(void)
{
	int64_t others_ns = busy_ns() - at_start.busy_ns - used.user_ns - used.system_ns;
	int64_t elapsed_ns = monotonic_ns() - at_start.monotonic_ns;
	/* The limit is 40 % of the time, plus the 10 ms by which the kernel's count may be off. */
	bool kept_busy = others_ns > 10000000 + elapsed_ns * 2 / 5;

	for (size_t i = 0; i < slice_count; i++)
		slices[i].crowded |= kept_busy;
}

static void end_sampling(void)
{
	/* A peer process's usage is added to ours only once we have waited for it. */
	struct usage peer_start_up = end_peer();
	used = usage_so_far();
	subtract_usage(&used, at_start.usage);
	subtract_usage(&used, peer_start_up);

	if (samples_are_ns)
		mark_crowded_if_cpu_was_busy();
}

static void drain_buffer(void)
{
	double step = samples_are_ns ? clock_step * 1e9 / rough_hz : clock_step;
	drain_slices(store->buffer, filled, step, warm);

	if (warm) {
		for (int64_t i = 0; i < filled; i++) {
			if (store->buffer[i] < 0)
				give_up_on_clock();
			add_to_histogram(&store->histogram, store->buffer[i]);
		}
	} else {
		warm_up_samples += filled;
	}
	filled = 0;
}

/* Empties the buffer and decides when to do so next. It returns false if sampling is over. */
static bool start_next_fill(int64_t time)
{
	check_pin(0, cpu);
	if (pinned_peer())
		check_pin(pinned_peer()->thread, pinned_peer()->cpu);

	drain_buffer();
	if (!warm && time >= phase_end && warm_up_samples) {
		warm = true;
		phase_end = sample_limit ? INT64_MAX : time + ticks_in(time_ns);
	}

	int64_t longest_fill = ticks_in(LONGEST_FILL_NS);
	if (time - watchdog_fed >= longest_fill) {
		watchdog_fed = time;
		feed_watchdog();
	}

	int64_t samples_left = warm && sample_limit ? sample_limit - store->histogram.count : INT64_MAX;
	fill_limit = samples_left < BUFFER_SAMPLES ? samples_left : BUFFER_SAMPLES;
	next_drain = phase_end - time < longest_fill ? phase_end : time + longest_fill;

	/* However short the time is, the case gets at least one sample. */
	if (!warm || (samples_left && (time < phase_end || !store->histogram.count)))
		return true;
	end_sampling();
	return false;
}

static bool between_slices(int64_t time, int64_t deadline_ns)
{
	if (sched_getcpu() != cpu)
		check_pin(0, cpu);
	if (!no_witness_code && (!deadline_ns || monotonic_ns() + 3 * witness_cost_ns() < deadline_ns))
		next_cut = cut_slice(filled, time);
	return (filled < fill_limit && time < next_drain) || start_next_fill(time);
}

bool wants_more(void)
{
	return wants_more_before(0);
}

bool wants_more_before(int64_t deadline_ns)
{
	if (!store)
		begin_sampling();

	int64_t time = now();
	int64_t turn = time - turn_began;
	if (turn_began) {
		shortest_turn = turn < shortest_turn ? turn : shortest_turn;
		longest_turn = turn > longest_turn ? turn : longest_turn;
	}
	turn_began = time;

	return (filled < fill_limit && time < next_drain && time < next_cut) || between_slices(time, deadline_ns);
}

void record(int64_t ticks)
{
	store->buffer[filled++] = ticks;
}

bool is_warm(void)
{
	return warm;
}

long operations(void)
{
	return (warm_up_samples + store->histogram.count) * batch;
}

const struct histogram *sample_histogram(void)
{
	return &store->histogram;
}

int64_t longest_pause(void)
{
	return longest_turn - shortest_turn;
}
