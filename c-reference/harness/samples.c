/* The warm-up, the sample buffer, and the histogram that it drains into between timed stretches. */
#include "internal.h"
#include <sched.h>
#include <sys/mman.h>
#include <sys/resource.h>

#define BUFFER_SAMPLES 4096
/* Values below 2 * HALF have a bin each. From there, each doubling has HALF bins. */
#define HALF 1024
#define BINS (54 * HALF)

long batch = 1;
bool samples_are_ns;
struct tally tally = {.min = INT64_MAX};
struct usage used;
const char *unwitnessed;

static struct { int64_t buffer[BUFFER_SAMPLES], bins[BINS]; } *store;
static int64_t filled, room, warm_up_samples, phase_end, drain_by, next_cut, last_fed;
static int64_t last_turn;
static int64_t shortest_turn = INT64_MAX;
static int64_t longest_turn;
static struct usage usage_before;
static int64_t busy_before, began_ns;
static bool warm, has_peer_cpu;
static int64_t time_ns, sample_limit;

void prepare_sampling(int64_t ns, int64_t samples, bool on_two_cpus)
{
	time_ns = ns;
	sample_limit = samples;
	has_peer_cpu = on_two_cpus;
	unwitnessed = start_witnesses();
}

static int64_t ticks_in(int64_t ns)
{
	return (int64_t)((double)ns * rough_hz / 1e9);
}

struct usage usage_so_far(void)
{
	/* The kernel charges a running thread at ticks, or when its CPU clock is read. */
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &(struct timespec){0});
	struct usage total = {0};
	for (int i = 0; i < 2; i++) {
		struct rusage part;
		need(getrusage(i ? RUSAGE_CHILDREN : RUSAGE_SELF, &part), "read the resource usage", "allow it in the sandbox");
		total.user_ns += part.ru_utime.tv_sec * 1000000000 + part.ru_utime.tv_usec * 1000;
		total.system_ns += part.ru_stime.tv_sec * 1000000000 + part.ru_stime.tv_usec * 1000;
		total.voluntary_switches += part.ru_nvcsw;
		total.involuntary_switches += part.ru_nivcsw;
		total.page_faults += part.ru_minflt + part.ru_majflt;
	}
	return total;
}

void subtract_usage(struct usage *from, struct usage earlier)
{
	from->user_ns -= earlier.user_ns;
	from->system_ns -= earlier.system_ns;
	from->voluntary_switches -= earlier.voluntary_switches;
	from->involuntary_switches -= earlier.involuntary_switches;
	from->page_faults -= earlier.page_faults;
}

static void begin(void)
{
	store = mmap(NULL, sizeof *store, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	need(-(store == MAP_FAILED), "map memory", "raise the limit on memory");
	need(madvise(store, sizeof *store, MADV_DONTFORK), "keep memory out of children", "allow it in the sandbox");
	memset(store->buffer, 1, sizeof store->buffer);
	watch_queues(pinned_peer(), has_peer_cpu);
	/* The other CPU runs a thread of the kernel's, which takes no signals. */
	if (has_peer_cpu && !has_meetings() && !unwitnessed)
		start_idle_peer();
	next_cut = unwitnessed ? INT64_MAX : 0;
	busy_before = samples_are_ns ? busy_ns() : 0;
	began_ns = monotonic_ns();
	usage_before = usage_so_far();
	last_fed = now();
	phase_end = last_fed + ticks_in(sample_limit ? 5000000 : time_ns < 200000000 ? time_ns / 10 : 20000000);
}

static void drain(void)
{
	for (int64_t i = 0; i < filled; i++) {
		int64_t ticks = store->buffer[i];
		if (ticks < 0)
			give_up_on_clock();
		int doublings = ticks < 2 * HALF ? 0 : 53 - __builtin_clzll((unsigned long long)ticks);
		store->bins[doublings * HALF + (ticks >> doublings)]++;
		tally.min = ticks < tally.min ? ticks : tally.min;
		tally.max = ticks > tally.max ? ticks : tally.max;
		tally.sum += (double)ticks;
	}
	tally.count += filled;
}

bool next_bin(size_t *bin, int64_t *ticks, int64_t *count)
{
	for (; *bin < BINS; ++*bin) {
		int doublings = *bin < 2 * HALF ? 0 : (int)(*bin / HALF) - 1;
		*ticks = ((int64_t)(*bin - (size_t)doublings * HALF) << doublings) + ((int64_t)1 << doublings) / 2;
		if (*ticks / 2 > tally.max)
			break;
		if ((*count = store->bins[*bin]))
			return ++*bin;
	}
	return false;
}

static void notice_busy_cpu(void)
{
	int64_t others_ns = busy_ns() - busy_before - used.user_ns - used.system_ns;
	bool kept_busy = others_ns > 10000000 + (monotonic_ns() - began_ns) * 2 / 5;
	for (size_t i = 0; i < stretch_count; i++)
		stretches[i].crowded |= kept_busy;
}

static bool next_fill(int64_t time)
{
	check_pin(0, cpu);
	if (pinned_peer())
		check_pin(pinned_peer()->thread, pinned_peer()->cpu);
	drain_stretches(store->buffer, filled, samples_are_ns ? clock_step * 1e9 / rough_hz : clock_step, warm);
	if (warm)
		drain();
	else
		warm_up_samples += filled;
	filled = 0;
	if (!warm && time >= phase_end && warm_up_samples) {
		warm = true;
		phase_end = sample_limit ? INT64_MAX : time + ticks_in(time_ns);
	}
	int64_t longest_fill = ticks_in(250000000);
	int64_t left = warm && sample_limit ? sample_limit - tally.count : INT64_MAX;
	if (time - last_fed >= longest_fill) {
		last_fed = time;
		feed_watchdog();
	}
	room = left < BUFFER_SAMPLES ? left : BUFFER_SAMPLES;
	drain_by = phase_end - time < longest_fill ? phase_end : time + longest_fill;
	if (!warm || (left && (time < phase_end || !tally.count)))
		return true;
	struct usage peer_start_up = end_peers();
	used = usage_so_far();
	subtract_usage(&used, usage_before);
	subtract_usage(&used, peer_start_up);
	if (samples_are_ns)
		notice_busy_cpu();
	tally.longest_pause = longest_turn - shortest_turn;
	return false;
}

static bool between_stretches(int64_t time, int64_t deadline_ns)
{
	if (sched_getcpu() != cpu)
		check_pin(0, cpu);
	if (!unwitnessed && (!deadline_ns || monotonic_ns() + 3 * witness_cost_ns() < deadline_ns))
		next_cut = cut_stretch(filled, time);
	return (filled < room && time < drain_by) || next_fill(time);
}

bool wants_more(void)
{
	return wants_more_before(0);
}

bool wants_more_before(int64_t deadline_ns)
{
	if (!store)
		begin();
	int64_t time = now();
	int64_t turn = time - last_turn;
	if (last_turn) {
		shortest_turn = turn < shortest_turn ? turn : shortest_turn;
		longest_turn = turn > longest_turn ? turn : longest_turn;
	}
	last_turn = time;
	return (filled < room && time < drain_by && time < next_cut) || between_stretches(time, deadline_ns);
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
	return (warm_up_samples + tally.count) * batch;
}
