#include "cpus.h"
#include "files.h"
#include "outcome.h"
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>

/* One cpu_set_t holds only 1,024 CPUs, and the kernel supports more, so a mask is an array of them. */
#define MAX_CPUS 8192
#define CPUS "/sys/devices/system/cpu/"
typedef cpu_set_t cpu_mask[MAX_CPUS / CPU_SETSIZE];
#define HAS(mask, n) CPU_ISSET_S((size_t)(n), sizeof(cpu_mask), mask)
#define ADD(mask, n) CPU_SET_S((size_t)(n), sizeof(cpu_mask), mask)

int cpu = -1;
int peer_cpu = -1;

static cpu_mask inherited;
/* The CPUs to choose from: the inherited ones, and isolated ones that accept a pin. */
static cpu_mask usable;
static cpu_mask isolated;
static cpu_mask efficiency_cores;
static long top_khz;

static int set_affinity(int to_cpu)
{
	cpu_mask mask = {0};
	ADD(mask, to_cpu);
	return sched_setaffinity(0, sizeof mask, mask);
}

bool is_pinned(pid_t thread, int to_cpu)
{
	cpu_mask mask = {0};
	return !sched_getaffinity(thread, sizeof mask, mask) && HAS(mask, to_cpu) && CPU_COUNT_S(sizeof mask, mask) == 1;
}

void pin(int to_cpu)
{
	if (!is_pinned(0, to_cpu))
		need(set_affinity(to_cpu), "pin to a CPU", "allow it in the sandbox");

	int running_on = sched_getcpu();
	if (!is_pinned(0, to_cpu) || (running_on >= 0 && running_on != to_cpu))
		unsupported("the pin to CPU %d did not take; run outside the sandbox that ignores it", to_cpu);
}

void check_pin(pid_t thread, int to_cpu)
{
	/* A peer that no longer exists was not moved. Its death is reported elsewhere, with the true reason. */
	if (!is_pinned(thread, to_cpu) && sched_getscheduler(thread) >= 0)
		fail("it was moved off CPU %d during the round; keep the CPU set as it is", to_cpu);
}

/* gVisor is such a sandbox. It has always given this date as that of its kernel's build. */
bool ignores_pins(void)
{
	struct utsname system;
	return !uname(&system) && strstr(system.version, "Sun Jan 10 15:06:54 PST 2016");
}

static bool accepts_pin(int n)
{
	bool accepted = HAS(usable, n) || !set_affinity(n);
	sched_setaffinity(0, sizeof inherited, inherited);
	return accepted;
}

/* Adds the CPUs of a list such as 0-3,8 to the mask. */
static void read_list(const char *path, cpu_mask mask)
{
	char text[4096];
	read_file(path, text, sizeof text);
	for (char *next = text; *next >= '0' && *next <= '9'; next += *next == ',') {
		long first = strtol(next, &next, 10);
		long last = *next == '-' ? strtol(next + 1, &next, 10) : first;
		for (long n = first; n <= last && n < MAX_CPUS; n++)
			ADD(mask, n);
	}
}

static const char *file_of(int n, const char *file)
{
	static char path[128];
	snprintf(path, sizeof path, CPUS "cpu%d/%s", n, file);
	return path;
}

/* The highest frequency of a CPU, or 0 if it is not known. */
static long max_khz(int n)
{
	char text[16];
	return read_file(file_of(n, "cpufreq/cpuinfo_max_freq"), text, sizeof text) ? atol(text) : 0;
}

/* Ranks the type of a core, with 0 for the fastest. The kernel gives the fastest a capacity of 1024. */
static int slowness(int n)
{
	char text[16];
	int missing_capacity = read_file(file_of(n, "cpu_capacity"), text, sizeof text) ? 1024 - atoi(text) : 0;
	/* Nothing but their frequency tells AMD's compact cores from its full ones. */
	long khz = max_khz(n);
	bool has_lower_frequency = khz && khz < top_khz / 100 * 85;
	return 16 * !!HAS(efficiency_cores, n) + (missing_capacity >= 100 ? missing_capacity / 100 : has_lower_frequency);
}

/* Returns the best CPU to use together with `partner`, which may be -1, or returns -1 if there is no other. From worst to
 * mildest, the drawbacks are: sharing the partner's core, not being isolated, being a slow type of core, being in another
 * package, having another last-level cache, and being CPU 0. */
static int best_beside(int partner)
{
	cpu_mask same_core = {0};
	cpu_mask same_package = {0};
	cpu_mask same_cache = {0};
	read_list(file_of(partner, "topology/thread_siblings_list"), same_core);
	read_list(file_of(partner, "topology/core_siblings_list"), same_package);
	read_list(file_of(partner, "cache/index3/shared_cpu_list"), same_cache);

	int best = -1;
	int least_penalty = 0;
	for (int n = 0; n < MAX_CPUS; n++) {
		if (!HAS(usable, n) || n == partner)
			continue;
		int penalty = 512 * !!HAS(same_core, n) + 256 * !HAS(isolated, n) + 8 * slowness(n) +
			      4 * !HAS(same_package, n) + 2 * !HAS(same_cache, n) + (n == 0);
		if (best < 0 || penalty < least_penalty) {
			best = n;
			least_penalty = penalty;
		}
	}
	return best;
}

bool choose_cpus(void)
{
	if (sched_getaffinity(0, sizeof inherited, inherited))
		ADD(inherited, 0);
	memcpy(usable, inherited, sizeof usable);

	cpu_mask online = {0};
	read_list(CPUS "online", online);
	read_list(CPUS "isolated", isolated);
	read_list("/sys/fs/cgroup/cpuset.cpus.isolated", isolated);
	read_list("/sys/devices/cpu_atom/cpus", efficiency_cores);

	/* The isolcpus option takes CPUs out of the inherited mask, so they are added back. But if other CPUs are missing
	 * too, the user has narrowed the mask on purpose, and it is left as it is. */
	bool narrowed = false;
	for (int n = 0; n < MAX_CPUS; n++)
		narrowed |= HAS(online, n) && !HAS(usable, n) && !HAS(isolated, n);
	for (int n = 0; n < MAX_CPUS && !narrowed; n++)
		if (HAS(isolated, n) && accepts_pin(n))
			ADD(usable, n);

	for (int n = 0; n < MAX_CPUS && (cpu < 0 || peer_cpu < 0); n++)
		if (HAS(usable, n) && max_khz(n) > top_khz)
			top_khz = max_khz(n);

	if (cpu < 0)
		cpu = best_beside(peer_cpu);
	if (peer_cpu < 0)
		peer_cpu = best_beside(cpu);
	if (cpu >= 0 && cpu != peer_cpu && accepts_pin(cpu) && (peer_cpu < 0 || accepts_pin(peer_cpu)))
		return true;

	fputs("error: --cpu and --peer-cpu must be different CPUs out of:", stderr);
	for (int n = 0; n < MAX_CPUS; n++)
		if (HAS(usable, n))
			fprintf(stderr, " %d", n);
	fputs("\n", stderr);
	return false;
}
