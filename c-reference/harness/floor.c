/* The rules are those of the Rust probes, which docs/method.md describes. One is left out: the probes also refuse a floor
 * that is slower on an empty core than beside a neighbour. */
#include "floor.h"
#include "peer_reading.h"
#include "slices.h"
#include "witness.h"
#include <math.h>
#include <stdlib.h>

/* A width within this fraction of the empty core's counts as that of an empty core. */
#define WIDTH_TOLERANCE 0.04
/* Core-to-core latencies within this factor of each other count as the same placement of the two CPUs. */
#define SAME_PLACEMENT 1.4
/* A round has no floor if more than this fraction of its time was crowded. */
#define MOST_CROWDED_SHARE 0.2

/* What the readings of a quiet slice must match. The members are found in this order, and each restricts the slices from
 * which the later ones are found. A frequency or a latency that is still 0 restricts nothing. */
static struct {
	/* Whether the two CPUs are hardware threads of one core. */
	bool on_one_core;
	double empty_core_width;
	double peer_empty_core_width;
	double least_ghz;
	double least_peer_ghz;
	double core_to_core_ns;
} quiet;

/* The numbers that are being examined, in ascending order. */
static double values[MOST_SLICES];
static size_t value_count;

static int ascending(const void *a, const void *b)
{
	return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void sort_values(void)
{
	qsort(values, value_count, sizeof *values, ascending);
}

static size_t count_below(double limit)
{
	size_t below = 0;
	while (below < value_count && values[below] < limit)
		below++;
	return below;
}

/* An empty core does the same number of additions in a cycle every time, so its readings form a sharp peak at the top of
 * the distribution, while those of a shared core are spread out below it. This slides a window of ±2 % over the widths to
 * find the tallest such peak, and returns its median, or 0 if there is none. */
static double find_empty_core_width(bool of_peer)
{
	value_count = slice_count;
	for (size_t i = 0; i < slice_count; i++)
		values[i] = of_peer ? slices[i].after.peer_width : slices[i].after.width;
	sort_values();

	double least = least_width();
	double empty_core_width = 0;
	/* A peak needs more readings than this. */
	size_t tallest = 7;
	for (double centre = 0.9 * least; centre < 4.4 * least; centre *= 1.004) {
		size_t first = count_below(centre * 0.98);
		size_t peak = count_below(centre * 1.02) - first;
		size_t just_below = count_below(centre * 0.94) - count_below(centre * 0.86);
		size_t above = value_count - count_below(centre * (1 + WIDTH_TOLERANCE));

		/* The peak must hold three times as many readings as lie above it, and be three times as dense as the
		 * range just below it, which is twice as wide. */
		if (peak <= tallest || peak < 3 * above || 2 * peak < 3 * just_below)
			continue;

		/* The width must be close to a whole number, unless the core is too wide to keep all its units busy. */
		double width = values[first + peak / 2];
		bool is_whole = width >= 0.94 * round(width) && width <= 1.02 * round(width);
		if (width >= 0.94 * least && (width > 4 || is_whole)) {
			empty_core_width = width;
			tallest = peak;
		}
	}
	return empty_core_width;
}

static bool is_slowed_by_peer(const struct reading *reading)
{
	return 1.15 * fmax(reading->width, reading->peer_width) < reading->width_with_peer_paused;
}

static bool is_empty_core(double width, double empty_core_width)
{
	return fabs(width - empty_core_width) <= WIDTH_TOLERANCE * empty_core_width;
}

static bool is_quiet(const struct reading *reading)
{
	double latency = reading->core_to_core_ns;
	if (quiet.core_to_core_ns && fmax(quiet.core_to_core_ns / latency, latency / quiet.core_to_core_ns) > SAME_PLACEMENT)
		return false;
	if (reading->ghz < quiet.least_ghz || reading->peer_ghz < quiet.least_peer_ghz)
		return false;

	/* While our own two threads share a core, it has no hardware thread left for a neighbour. */
	if (quiet.on_one_core)
		return is_slowed_by_peer(reading);
	return is_empty_core(reading->width, quiet.empty_core_width) &&
	       (!has_peer_readings() || is_empty_core(reading->peer_width, quiet.peer_empty_core_width));
}

enum quantity { TIME, CYCLES, CORE_TO_CORE, GHZ, PEER_GHZ };

/* Fills `values` with one quantity from each quiet slice. */
static void collect_quiet(enum quantity quantity)
{
	value_count = 0;
	for (const struct slice *slice = slices; slice < slices + slice_count; slice++) {
		double ghz = (slice->before.ghz + slice->after.ghz) / 2;
		double quantities[] = {
			[TIME] = slice->median,
			[CYCLES] = slice->median * ghz,
			[CORE_TO_CORE] = slice->after.core_to_core_ns,
			[GHZ] = slice->after.ghz,
			[PEER_GHZ] = slice->after.peer_ghz,
		};
		if (!slice->crowded && is_quiet(&slice->before) && is_quiet(&slice->after))
			values[value_count++] = quantities[quantity];
	}
	sort_values();
}

static double quiet_median(enum quantity quantity)
{
	collect_quiet(quantity);
	return value_count ? (values[(value_count - 1) / 2] + values[value_count / 2]) / 2 : 0;
}

/* A core counts as throttled when it is more than 8 % below the upper quartile of its frequencies. */
static double least_unthrottled(enum quantity frequency)
{
	collect_quiet(frequency);
	return value_count ? 0.92 * values[value_count * 3 / 4] : 0;
}

/* The host may move the two CPUs nearer together or further apart, so the latencies form clusters. This returns the median
 * of the lowest cluster that has five readings, and 1 % of all, within 20 % of its start. */
static double lowest_core_to_core_ns(void)
{
	collect_quiet(CORE_TO_CORE);
	for (size_t first = 0; first < value_count; first++) {
		size_t peak = count_below(1.2 * values[first]) - first;
		if (peak >= 5 && peak >= value_count / 100)
			return values[first + (count_below(SAME_PLACEMENT * values[first]) - first) / 2];
	}
	return INFINITY;
}

struct floor find_floor(void)
{
	if (!slice_count)
		return (struct floor){.reason = "the witnesses could take no readings"};

	size_t slowed_by_peer = 0;
	double total_ns = 0;
	double crowded_ns = 0;
	for (size_t i = 0; i < slice_count; i++) {
		slowed_by_peer += is_slowed_by_peer(&slices[i].after);
		total_ns += slices[i].length_ns;
		crowded_ns += slices[i].crowded ? slices[i].length_ns : 0;
	}
	if (crowded_ns > MOST_CROWDED_SHARE * total_ns)
		return (struct floor){.reason = "another task was on its CPU"};

	quiet.on_one_core = slice_count >= 10 && 2 * slowed_by_peer > slice_count;
	quiet.empty_core_width = find_empty_core_width(false);
	quiet.peer_empty_core_width = find_empty_core_width(true);
	if (!quiet.peer_empty_core_width)
		quiet.peer_empty_core_width = quiet.empty_core_width;
	if (!quiet.empty_core_width && !quiet.on_one_core)
		return (struct floor){.reason = "an empty core was never seen: a neighbour may never rest, or the run was too short"};

	quiet.least_ghz = least_unthrottled(GHZ);
	quiet.least_peer_ghz = least_unthrottled(PEER_GHZ);
	if (has_peer_readings())
		quiet.core_to_core_ns = lowest_core_to_core_ns();

	struct floor floor = {
		.time = quiet_median(TIME),
		.cycles = quiet_median(CYCLES),
		.core_to_core_ns = quiet_median(CORE_TO_CORE),
	};
	floor.share = (double)value_count / (double)slice_count;
	if (value_count < 3)
		floor.reason = "too few stretches had the core to themselves; measure for longer";
	return floor;
}
