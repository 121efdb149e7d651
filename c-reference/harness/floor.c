#include "floor.h"
#include "core.h"
#include "cpus.h"
#include "peer_reading.h"
#include "slices.h"
#include "window.h"
#include <math.h>
#include <stdlib.h>

/* A floor, and a size of window that is to count as seen, each need this many slices. */
#define FEWEST_SLICES 3

static bool may_be_shared;
static int smallest_empty_window;

/* The window of an empty core, or 0 if only one size has been seen. */
static int empty_window;

void prepare_floor(bool on_two_cpus)
{
	may_be_shared = may_have_sibling(cpu) || (on_two_cpus && may_have_sibling(peer_cpu));
	smallest_empty_window = least_window();
}

/* An interrupt can make one reading look halved, so a slice counts only if its two ends agree. */
static size_t slices_with_window(int window)
{
	size_t count = 0;
	for (size_t i = slice_count(); i--;)
		count += slice_at(i)->before.window == window && slice_at(i)->after.window == window;
	return count;
}

static void find_empty_window(void)
{
	int largest = 0;
	for (size_t i = slice_count(); i--;)
		largest = slice_at(i)->after.window > largest ? slice_at(i)->after.window : largest;

	bool has_two_sizes = slices_with_window(largest) >= FEWEST_SLICES && slices_with_window(largest / 2) >= FEWEST_SLICES;
	empty_window = full_window ? full_window : has_two_sizes ? largest : 0;
}

/* Where only one size of window is seen, the width must be that of a whole number of adders, nearly all of them busy. */
static bool is_empty(int window, double width)
{
	if (!may_be_shared)
		return true;
	if (empty_window)
		return window >= empty_window;
	return (!window || window >= smallest_empty_window) && width >= fmax(least_empty_width, 0.9 * ceil(width / 1.02));
}

static bool is_quiet_reading(const struct reading *reading)
{
	if (!has_peer_readings())
		return is_empty(reading->window, reading->width);

	/* While our own two threads share a core, it has no hardware thread left for a neighbour. */
	bool on_one_core = 1.15 * fmax(reading->width, reading->peer_width) < reading->width_with_peer_paused;
	return on_one_core || (is_empty(reading->window, reading->width) && is_empty(reading->peer_window, reading->peer_width));
}

static bool is_quiet(const struct slice *slice)
{
	return !slice->crowded && is_quiet_reading(&slice->before) && is_quiet_reading(&slice->after);
}

static bool is_crowded(const struct slice *slice)
{
	return slice->crowded;
}

static double share_of_time(bool (*holds)(const struct slice *))
{
	double total_ns = 0;
	double part_ns = 0;
	for (size_t i = slice_count(); i--;) {
		total_ns += slice_at(i)->length_ns;
		part_ns += holds(slice_at(i)) ? slice_at(i)->length_ns : 0;
	}
	return total_ns ? part_ns / total_ns : 0;
}

static bool has_other_task(void)
{
	return share_of_time(is_crowded) > 0.2;
}

static size_t quiet_count(void)
{
	size_t count = 0;
	for (size_t i = slice_count(); i--;)
		count += is_quiet(slice_at(i));
	return count;
}

/* With one size of window, the core was always empty or always shared, and a shared one looks empty now and then. */
static bool is_in_doubt(void)
{
	return may_be_shared && !empty_window && !has_peer_readings() && share_of_time(is_quiet) < 0.8;
}

bool lacks_quiet_slices(size_t wanted)
{
	find_empty_window();
	return !has_other_task() && (quiet_count() < wanted || is_in_doubt());
}

static int ascending(const void *a, const void *b)
{
	return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double quiet_median(bool in_cycles)
{
	static double values[MOST_SLICES];
	size_t count = 0;
	for (size_t i = slice_count(); i--;) {
		const struct slice *slice = slice_at(i);
		if (is_quiet(slice))
			values[count++] = slice->median * (in_cycles ? (slice->before.ghz + slice->after.ghz) / 2 : 1);
	}

	qsort(values, count, sizeof *values, ascending);
	return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

struct floor find_floor(void)
{
	find_empty_window();
	if (has_peer_readings())
		return (struct floor){.reason = "a reference finds none on two CPUs by itself; use latfloor run"};
	if (!slice_count())
		return (struct floor){.reason = "it could not check whether the core was free"};
	if (has_other_task())
		return (struct floor){.reason = "another task was on its CPU"};
	if (quiet_count() < FEWEST_SLICES || is_in_doubt())
		return (struct floor){.reason = "the core was too seldom free; give a longer --wait"};
	return (struct floor){.time = quiet_median(false), .cycles = quiet_median(true), .share = share_of_time(is_quiet)};
}
