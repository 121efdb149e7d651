/* The CPU time, context switches and page faults that the kernel has counted. */
#pragma once
#include "basics.h"

struct usage {
	int64_t user_ns;
	int64_t system_ns;
	int64_t voluntary_switches;
	int64_t involuntary_switches;
	int64_t page_faults;
};

/* The total for this process and for the children that it has waited for. */
struct usage usage_so_far(void);
void subtract_usage(struct usage *from, struct usage earlier);
