/* The witnesses: a few microseconds of fixed work whose speed tells the state of the core. See docs/method.md. */
#pragma once
#include "basics.h"

struct reading {
	/* The additions that the core did in a cycle. It is lower while another hardware thread shares the core. */
	float width;
	float ghz;

	/* The rest are 0 unless there is a peer on another CPU. */
	float peer_width;
	float peer_ghz;
	/* If this is well above `width`, the two CPUs are threads of one core. */
	float width_with_peer_paused;
	/* The time that a cache line takes to move between the two CPUs. */
	float core_to_core_ns;
};

/* Returns NULL, or a code that tells the driver why witnesses can't work on this machine. */
const char *start_witnesses(void);
/* Measures the width and the frequency of the caller's core. */
struct reading read_witnesses(void);
double additions_per_ns(void);
/* The least width that a core of this kind has when it is not shared. */
double least_width(void);
/* About how long one reading takes. */
int64_t witness_cost_ns(void);
