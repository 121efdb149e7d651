#include "usage.h"
#include "outcome.h"
#include <sys/resource.h>
#include <time.h>

struct usage usage_so_far(void)
{
	/* The kernel updates a running thread's CPU time only at a timer tick, or when the thread's CPU clock is read. */
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &(struct timespec){0});

	struct usage total = {0};
	for (int i = 0; i < 2; i++) {
		struct rusage part;
		need(getrusage(i ? RUSAGE_CHILDREN : RUSAGE_SELF, &part), "read the resource usage", "allow it in the sandbox");
		total.user_ns += part.ru_utime.tv_sec * 1000000000 + part.ru_utime.tv_usec * 1000;
		total.system_ns += part.ru_stime.tv_sec * 1000000000 + part.ru_stime.tv_usec * 1000;
		total.voluntary_switches += part.ru_nvcsw;
		total.involuntary_switches += part.ru_nivcsw;
		total.page_faults += part.ru_minflt + part.ru_majflt;
	}
	return total;
}

void subtract_usage(struct usage *from, struct usage earlier)
{
	from->user_ns -= earlier.user_ns;
	from->system_ns -= earlier.system_ns;
	from->voluntary_switches -= earlier.voluntary_switches;
	from->involuntary_switches -= earlier.involuntary_switches;
	from->page_faults -= earlier.page_faults;
}
