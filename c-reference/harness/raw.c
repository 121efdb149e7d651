#include "raw.h"
#include "clock.h"
#include "cpus.h"
#include "output.h"
#include "samples.h"
#include "slices.h"
#include <inttypes.h>
#include <math.h>

static void say_notes(const char *key, const struct round *round, bool are_settings)
{
	const char *comma = "";
	say(",\"%s\":{", key);
	for (const struct note *note = round->notes; note < round->notes + round->note_count; note++) {
		if (note->is_setting != are_settings)
			continue;
		say("%s\"%s\":%" PRId64, comma, note->name, note->value);
		comma = ",";
	}
	say("}");
}

static double for_one_operation(int64_t total)
{
	return fmax((double)total, 0) / (double)operations();
}

static void say_usage(void)
{
	say(",\"usage\":{\"user_ns\":%.3f", for_one_operation(used.user_ns));
	say(",\"system_ns\":%.3f", for_one_operation(used.system_ns));
	say(",\"voluntary_switches\":%.3f", for_one_operation(used.voluntary_switches));
	say(",\"involuntary_switches\":%.3f", for_one_operation(used.involuntary_switches));
	say(",\"page_faults\":%.3f}", for_one_operation(used.page_faults));
}

static void say_reading(const char *key, const struct reading *reading)
{
	say(",\"%s\":{\"width\":%.4f,\"ghz\":%.4f,\"window\":%d", key, reading->width, reading->ghz, reading->window);
	if (reading->core_to_core_ns > 0) {
		say(",\"peer\":{\"width\":%.4f,\"ghz\":%.4f,\"window\":%d", reading->peer_width, reading->peer_ghz, reading->peer_window);
		say(",\"width_apart\":%.4f,\"core_to_core_ns\":%.2f}", reading->width_with_peer_paused, reading->core_to_core_ns);
	}
	say("}");
}

static void say_slices(double ns_per_unit)
{
	say(",\"slices\":[");
	for (size_t i = 0; i < slice_count(); i++) {
		const struct slice *slice = slice_at(i);
		say("%s{\"ns\":%.9g,\"length_ns\":%.0f", i ? "," : "", slice->median * ns_per_unit, slice->length_ns);
		say(",\"crowded\":%s", slice->crowded ? "true" : "false");
		say_reading("before", &slice->before);
		say_reading("after", &slice->after);
		say("}");
	}
	say("]");
}

static void say_samples(const struct histogram *samples, double ns_per_unit)
{
	say(",\"samples\":{\"ns_per_tick\":%.17g", ns_per_unit);
	say(",\"min\":%" PRId64 ",\"max\":%" PRId64 ",\"sum\":%.0f,\"bins\":[", samples->min, samples->max, samples->sum);
	const char *comma = "";
	for (struct bin bin = {0}; next_bin(samples, &bin); comma = ",")
		say("%s{\"ticks\":%" PRId64 ",\"count\":%" PRId64 "}", comma, bin.ticks, bin.count);
	say("]}");
}

void say_for_driver(const struct round *round)
{
	double ns_per_tick = 1e9 / round->hz;

	say("{\"build\":{\"references\":\"cc %s\"},\"result\":{\"Ok\":{\"cpus\":[%d", __VERSION__, cpu);
	if (round->on_two_cpus)
		say(",%d", peer_cpu);
	say("],\"batch\":%ld,\"revision\":%d,\"clock\":{\"source\":\"%s\"}", batch, round->revision, clock_name());
	say(",\"longest_pause_ns\":%.0f", (double)longest_pause() * ns_per_tick);
	if (waited.ticks) {
		say(",\"waited_ns\":%.0f", (double)waited.ticks * ns_per_tick);
		say(",\"slowest_of_wait_ns\":%.3f", (double)waited.slowest_sample * round->ns_per_unit);
	}
	if (floor_reason)
		say(",\"floor_reason\":\"%s\"", floor_reason);

	say_notes("settings", round, true);
	say_notes("counts", round, false);
	say_usage();
	say_slices(round->ns_per_unit);
	say_samples(sample_histogram(), round->ns_per_unit);
	say("}}}");
}
