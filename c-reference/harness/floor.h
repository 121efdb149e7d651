/* The floor: the median of the slices that had the core to themselves. It is found here only for a reference that is
 * run by hand. With --raw the driver gets the slices, and finds the floor itself. */
#pragma once

struct floor {
	/* Why there is no floor, or NULL if there is one. */
	const char *reason;
	/* Multiply these two by the nanoseconds in one unit of a sample, to get nanoseconds and cycles. */
	double time;
	double cycles;
	/* The fraction of all slices that the floor comes from. */
	double share;
	/* This is 0 unless there is a peer on another CPU. */
	double core_to_core_ns;
};

struct floor find_floor(void);
