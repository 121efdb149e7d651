/* Cutting the samples into stretches, with a reading of the witnesses between each two. */
#include "internal.h"
#include <math.h>
#include <stdlib.h>

#define MOST_CLOSED 2048

struct stretch stretches[MOST_STRETCHES];
size_t stretch_count;

/* Their samples are still in the buffer. */
static struct { int64_t from, to; struct stretch stretch; } closed[MOST_CLOSED];
static size_t closed_count;
static struct { bool is_open; int64_t sample, time; struct reading reading; } opening;

int64_t cut_stretch(int64_t sample, int64_t time)
{
	/* A meeting cuts the peer's sleep short. Too many would change how deep the next sleep is. */
	if (opening.is_open && sample < opening.sample + (has_meetings() ? 3 : 1))
		return time;
	bool crowded = was_crowded();
	struct reading reading = {0};
	bool was_read = true;
	if (has_meetings())
		was_read = meet(&reading);
	else
		reading = read_witnesses();

	if (opening.is_open && was_read && closed_count < MOST_CLOSED) {
		closed[closed_count].from = opening.sample;
		closed[closed_count].to = sample;
		closed[closed_count++].stretch = (struct stretch){0, net_ns(time - opening.time), crowded, opening.reading, reading};
	}
	opening.is_open = was_read;
	opening.sample = sample;
	opening.time = now();
	opening.reading = reading;

	double length = (double)witness_cost_ns() * (has_meetings() ? 120 : 50) * rough_hz / 1e9;
	return opening.time + (int64_t)fmax(length, (double)(opening.time - time));
}

/* Hoare's selection. It allocates nothing, where qsort may. */
static int64_t nth_smallest(int64_t *values, int64_t count, int64_t n)
{
	int64_t first = 0;
	int64_t last = count - 1;
	while (first < last) {
		int64_t pivot = values[n];
		int64_t low = first;
		int64_t high = last;
		while (low <= high) {
			while (values[low] < pivot)
				low++;
			while (values[high] > pivot)
				high--;
			if (low <= high) {
				int64_t swapped = values[low];
				values[low++] = values[high];
				values[high--] = swapped;
			}
		}
		first = high < n ? low : first;
		last = n < low ? high : last;
	}
	return values[n];
}

/* How the samples divide between the clock's steps places the median between them. */
static double median(int64_t *samples, int64_t count, double step)
{
	double lower = (double)nth_smallest(samples, count, (count - 1) / 2);
	double upper = (double)nth_smallest(samples, count, count / 2);
	if (upper - lower > step / 2)
		return (lower + upper) / 2;

	double from = lower - step / 2;
	double below = 0;
	double within = 0;
	for (int64_t i = 0; i < count; i++) {
		below += (double)samples[i] < from;
		within += (double)samples[i] >= from && (double)samples[i] < from + step;
	}
	return from + step * fmin(((double)count / 2 - below) / fmax(within, 1), 1);
}

/* When there are too many, every other one goes. */
static void keep(struct stretch stretch)
{
	static uint64_t seen;
	static unsigned halvings;
	if (seen++ % (UINT64_C(1) << halvings))
		return;
	if (stretch_count == MOST_STRETCHES) {
		stretch_count /= 2;
		halvings++;
		for (size_t i = 0; i < stretch_count; i++)
			stretches[i] = stretches[2 * i];
	}
	stretches[stretch_count++] = stretch;
}

void drain_stretches(int64_t *samples, int64_t count, double step, bool warm)
{
	for (size_t i = 0; i < closed_count && warm; i++) {
		closed[i].stretch.median = median(samples + closed[i].from, closed[i].to - closed[i].from, step);
		keep(closed[i].stretch);
	}
	closed_count = 0;
	opening.is_open &= opening.sample == count;
	opening.sample = 0;
}
