/* Noticing another task on the case's CPUs, by the rules of shared/harness/queueing.rs. */
#include "internal.h"
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>

static int own = -1;
static int peer = -1;
static bool peer_is_remote, on_two_cpus;

struct times {
	int64_t ran_ns, waited_ns;
};

static struct times read_times(int file)
{
	char text[80] = {0};
	char *rest;
	struct times times = {0};
	if (file >= 0 && pread(file, text, sizeof text - 1, 0) > 0) {
		times.ran_ns = strtoll(text, &rest, 10);
		times.waited_ns = strtoll(rest, NULL, 10);
	}
	return times;
}

void watch_queues(const struct pinned *pinned_peer, bool has_peer_cpu)
{
	own = open("/proc/thread-self/schedstat", O_RDONLY | O_CLOEXEC);
	on_two_cpus = has_peer_cpu;
	peer_is_remote = pinned_peer && pinned_peer->cpu != cpu;
	/* A thread on our own CPU is in the process's usage already. */
	if (peer_is_remote || (pinned_peer && pinned_peer->process != getpid())) {
		char path[64];
		snprintf(path, sizeof path, "/proc/%d/task/%d/schedstat", pinned_peer->process, pinned_peer->thread);
		peer = open(path, O_RDONLY | O_CLOEXEC);
	}
}

bool was_crowded(void)
{
	static struct totals { int64_t time, waited, remote_waited, ours_ran; } last;
	struct totals totals = {.time = monotonic_ns()};
	struct usage usage = on_two_cpus ? (struct usage){0} : usage_so_far();
	struct times peers = read_times(peer);
	struct times ours = read_times(own);
	totals.waited = ours.waited_ns;
	if (peer_is_remote)
		totals.remote_waited = peers.waited_ns;
	if (!on_two_cpus)
		totals.ours_ran = usage.user_ns + usage.system_ns + peers.ran_ns - ours.ran_ns;

	double length = (double)(totals.time - last.time);
	double ours_share = (double)(totals.ours_ran - last.ours_ran) / length;
	double waited = (double)(totals.waited - last.waited) / length;
	double remote_waited = (double)(totals.remote_waited - last.remote_waited) / length;
	last = totals;
	return waited - ours_share > (ours_share > 0.05 ? 0.25 : 0.6) || remote_waited > 0.6;
}

/* For a case that mostly sleeps: it takes its CPU from another task at once, but the CPU never goes idle. */
int64_t busy_ns(void)
{
	char name[32];
	char line[256];
	long long idle = -1;
	long long waiting = 0;
	long long stolen = 0;
	size_t length = (size_t)snprintf(name, sizeof name, "cpu%d ", cpu);
	FILE *stat = fopen("/proc/stat", "re");
	while (stat && idle < 0 && fgets(line, sizeof line, stat))
		if (!strncmp(line, name, length))
			sscanf(line + length, "%*s %*s %*s %lld %lld %*s %*s %lld", &idle, &waiting, &stolen);
	if (stat)
		fclose(stat);
	return idle < 0 ? 0 : monotonic_ns() - (idle + waiting + stolen) * (1000000000 / sysconf(_SC_CLK_TCK));
}
