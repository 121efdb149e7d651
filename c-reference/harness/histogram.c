#include "histogram.h"

void add_to_histogram(struct histogram *histogram, int64_t ticks)
{
	/* The shift keeps the value's 11 most significant bits. */
	int shift = ticks < 2 * BINS_PER_DOUBLING ? 0 : 53 - __builtin_clzll((unsigned long long)ticks);
	histogram->bins[shift * BINS_PER_DOUBLING + (ticks >> shift)]++;

	if (!histogram->count || ticks < histogram->min)
		histogram->min = ticks;
	if (ticks > histogram->max)
		histogram->max = ticks;
	histogram->sum += (double)ticks;
	histogram->count++;
}

bool next_bin(const struct histogram *histogram, struct bin *bin)
{
	for (size_t index = bin->next_index; index < BINS; index++) {
		int shift = index < 2 * BINS_PER_DOUBLING ? 0 : (int)(index / BINS_PER_DOUBLING) - 1;
		int64_t lowest = (int64_t)(index - (size_t)shift * BINS_PER_DOUBLING) << shift;
		if (lowest > histogram->max)
			break;

		if (histogram->bins[index]) {
			bin->ticks = lowest + ((int64_t)1 << shift) / 2;
			bin->count = histogram->bins[index];
			bin->next_index = index + 1;
			return true;
		}
	}
	return false;
}

double quantile(const struct histogram *histogram, int64_t per_mille)
{
	struct bin bin = {0};
	int64_t seen = 0;
	while (seen * 1000 < per_mille * histogram->count && next_bin(histogram, &bin))
		seen += bin.count;

	/* The middle of the first or the last bin may lie outside the range of the samples. */
	if (bin.ticks < histogram->min)
		return (double)histogram->min;
	return (double)(bin.ticks > histogram->max ? histogram->max : bin.ticks);
}
