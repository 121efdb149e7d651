/* A log-linear histogram of samples, whose bins are at most 0.1 % wide. */
#pragma once
#include "basics.h"

/* Each power of two is divided into this many bins. Values below twice this number have a bin each. */
#define BINS_PER_DOUBLING 1024
#define BINS (54 * BINS_PER_DOUBLING)

/* One that is all zeros is empty. */
struct histogram {
	/* These four are exact, and not rounded to a bin. */
	int64_t count;
	int64_t min;
	int64_t max;
	double sum;

	int64_t bins[BINS];
};

struct bin {
	/* The value in the middle of the bin. */
	int64_t ticks;
	int64_t count;
	size_t next_index;
};

/* `ticks` must not be negative. */
void add_to_histogram(struct histogram *histogram, int64_t ticks);
/* Moves `bin`, which starts as zeros, to the next bin that has samples. It returns false after the last one. */
bool next_bin(const struct histogram *histogram, struct bin *bin);
/* The quantile by nearest rank. A `per_mille` of 500 gives the median. */
double quantile(const struct histogram *histogram, int64_t per_mille);
