/* Which slices had the core to themselves. With --raw the driver gets the slices and finds the floor itself, so this
 * only tells a round when to stop waiting, and gives a reference that is run by hand its floor on one CPU. */
#pragma once
#include "basics.h"

struct floor {
	/* Why there is no floor, or NULL if there is one. */
	const char *reason;
	/* Multiply these two by the nanoseconds in one unit of a sample, to get nanoseconds and cycles. */
	double time;
	double cycles;
	/* The fraction of the time that the floor comes from. */
	double share;
};

void prepare_floor(bool on_two_cpus);
/* Whether the case would gain by going on until more of its slices are quiet. */
bool lacks_quiet_slices(size_t wanted);
struct floor find_floor(void);
