#include "report.h"
#include "clock.h"
#include "cpus.h"
#include "floor.h"
#include "histogram.h"
#include "outcome.h"
#include "output.h"
#include "samples.h"
#include "slices.h"
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#define CHART_ROWS 12

static bool on_two_cpus;
static char notes[LONGEST_TEXT / 2];
static int case_revision;

void begin_report(const char *probe, const struct test_case *test_case)
{
	on_two_cpus = test_case->traits & TWO_CPUS;
	if (!raw_output) {
		say("%s/%s: %s\n", probe, test_case->name, test_case->about);
		flush_output();
	}
}

static void note(const char *key, const char *name, int64_t value)
{
	size_t length = strlen(notes);
	snprintf(notes + length, sizeof notes - length, "%s%s %" PRId64 "\n", raw_output ? key : "  ", name, value);
}

void note_setting(const char *name, int64_t value)
{
	note("setting: ", name, value);
}

void note_count(const char *name, int64_t value)
{
	note("count: ", name, value);
}

void note_revision(int revision)
{
	case_revision = revision;
}

static const char *clock_name(void)
{
	return use_monotonic ? "monotonic" : COUNTER_NAME;
}

/* Prints three significant digits, in the unit that suits them. */
static void say_time(const char *label, double ns)
{
	static const char *const units[] = {"ns", "us", "ms", "s"};
	int thousands = (ns >= 999.5) + (ns >= 999.5e3) + (ns >= 999.5e6);
	double value = ns / pow(1000, thousands);
	int decimals = (value < 9.995) + (value < 99.95);
	say("%s%.*f %s", label, decimals, value, units[thousands]);
}

/* Both the times and the lengths of the bars are on a logarithmic scale, so that the tail can be seen. */
static void say_chart(const struct histogram *samples, double ns_per_unit)
{
	int64_t rows[CHART_ROWS] = {0};
	int64_t tallest = 1;
	double low = fmax((double)samples->min, 1);
	double log_range = log(fmax((double)samples->max, low + 1) / low);
	for (struct bin bin = {0}; next_bin(samples, &bin);) {
		double position = log((double)bin.ticks / low) / log_range * CHART_ROWS;
		int row = (int)fmin(fmax(position, 0), CHART_ROWS - 1);
		rows[row] += bin.count;
		tallest = rows[row] > tallest ? rows[row] : tallest;
	}

	for (int row = 0; row < CHART_ROWS; row++) {
		int width = (int)ceil(log1p((double)rows[row]) / log1p((double)tallest) * 40);
		say("  %10" PRId64 " %-40.*s", rows[row], width, "########################################");
		say_time(" from ", low * exp(log_range * row / CHART_ROWS) * ns_per_unit);
		say("\n");
	}
}

static void say_floor(double ns_per_unit)
{
	struct floor floor = find_floor();
	if (floor.reason) {
		say("  no floor: %s\n", floor.reason);
		return;
	}

	say_time("  floor ", floor.time * ns_per_unit);
	if (!samples_are_ns)
		say(", about %.*f cycles", floor.cycles * ns_per_unit < 100, floor.cycles * ns_per_unit);
	say(", from %.0f %% of the time\n", floor.share * 100);
}

static void say_for_people(const struct histogram *samples, double hz, double unit_hz)
{
	static const struct { const char *label; int64_t per_mille, least_samples; } percentiles[] = {
		{"  p50 ", 500, 1}, {"  p90 ", 900, 10}, {"  p99 ", 990, 100}, {"  p99.9 ", 999, 1000},
	};
	double ns_per_unit = 1e9 / unit_hz / (double)batch;

	say("  CPU %d", cpu);
	if (on_two_cpus)
		say(" and %d", peer_cpu);
	say(", clock %s at %.3f MHz, overhead %.2f ns, step %.1f ns\n", clock_name(), hz / 1e6, clock_overhead * 1e9 / hz,
	    clock_step * 1e9 / hz);
	if (batch > 1)
		say("  averaged over batches of %ld\n", batch);
	say_floor(ns_per_unit);
	if (waited.ticks) {
		say_time("  waited ", (double)waited.ticks * 1e9 / hz);
		say(" more, for the core to be free\n");
	}

	say("%s  %" PRId64 " samples", notes, samples->count);
	say_time("  min ", (double)samples->min * ns_per_unit);
	for (size_t i = 0; i < LENGTH(percentiles) && samples->count >= percentiles[i].least_samples; i++)
		say_time(percentiles[i].label, quantile(samples, percentiles[i].per_mille) * ns_per_unit);
	say_time("  max ", (double)samples->max * ns_per_unit);
	say("\n");
	say_chart(samples, ns_per_unit);
}

static void say_reading(struct reading reading)
{
	say(" %.4f %.4f", reading.width, reading.ghz);
	say(" %.4f %.4f %.4f %.2f", reading.peer_width, reading.peer_ghz, reading.width_with_peer_paused, reading.core_to_core_ns);
}

static void say_slices(void)
{
	if (no_witness_code)
		say("unwitnessed: %s\n", no_witness_code);

	for (size_t i = 0; i < slice_count(); i++) {
		const struct slice *slice = slice_at(i);
		say("stretch: %.2f %.0f %d", slice->median, slice->length_ns, slice->crowded);
		say_reading(slice->before);
		say_reading(slice->after);
		say(" %d %d %d %d\n", slice->before.window, slice->before.peer_window, slice->after.window, slice->after.peer_window);
	}
}

/* The keys and the order of the numbers are an interface, which driver/measure/raw.rs reads. */
static void say_for_driver(const struct histogram *samples, double hz, double unit_hz)
{
	say("compiler: %s\nclock: %s\nhz: %.1f\nbatch: %ld\n%s", __VERSION__, clock_name(), unit_hz, batch, notes);
	if (case_revision)
		say("revision: %d\n", case_revision);
	say("cpus: %d", cpu);
	if (on_two_cpus)
		say(" %d", peer_cpu);
	say("\nusage: %ld %" PRId64 " %" PRId64 " %" PRId64 " %" PRId64 " %" PRId64 "\n", operations(), used.user_ns,
	    used.system_ns, used.voluntary_switches, used.involuntary_switches, used.page_faults);
	say("pause_ns: %.0f\n", (double)longest_pause() * 1e9 / hz);
	if (waited.ticks)
		say("waited: %.0f %" PRId64 "\n", (double)waited.ticks * 1e9 / hz, waited.slowest_sample);
	say_slices();

	for (struct bin bin = {0}; next_bin(samples, &bin);)
		say("ticks: %" PRId64 " %" PRId64 "\n", bin.ticks, bin.count);
	say("exact: %" PRId64 " %" PRId64 " %.0f %" PRId64 "\n", samples->min, samples->max, samples->sum, samples->count);
}

void report_figures(void)
{
	double hz = calibrated_hz();
	if (hz < 0.9 * rough_hz || hz > 1.1 * rough_hz)
		give_up_on_clock();

	/* `unit_hz` is how many units of a sample make a second. */
	const struct histogram *samples = sample_histogram();
	double unit_hz = samples_are_ns ? 1e9 : hz;
	double median_ticks = quantile(samples, 500) / unit_hz * hz;
	if (median_ticks < 2 * clock_step || median_ticks < 1.5 * clock_overhead)
		unsupported("too short to time with this clock's step and overhead; use a batched case or another --clock");

	if (raw_output)
		say_for_driver(samples, hz, unit_hz);
	else
		say_for_people(samples, hz, unit_hz);
	say("\n");
	flush_output();
}
