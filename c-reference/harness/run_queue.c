/* The thresholds are the same as in the Rust harness. */
#include "run_queue.h"
#include "clock.h"
#include "usage.h"
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int own_schedstat = -1;
static int peer_schedstat = -1;
static bool peer_is_remote;
static bool on_two_cpus;

struct schedstat {
	int64_t ran_ns;
	int64_t waited_ns;
};

struct totals {
	int64_t time_ns;
	/* How long the measuring thread, and a peer on another CPU, have waited in the run queue. */
	int64_t waited_ns;
	int64_t remote_waited_ns;
	/* How long our own peers and children have run on the measuring CPU. Waiting for them is part of the case. */
	int64_t peers_ran_ns;
};

/* Returns zeros where the kernel keeps no such file. */
static struct schedstat read_schedstat(int file)
{
	char text[80] = {0};
	char *rest;
	struct schedstat times = {0};
	if (file >= 0 && pread(file, text, sizeof text - 1, 0) > 0) {
		times.ran_ns = strtoll(text, &rest, 10);
		times.waited_ns = strtoll(rest, NULL, 10);
	}
	return times;
}

void watch_run_queues(const struct pinned_thread *peer, bool has_peer_cpu)
{
	own_schedstat = open("/proc/thread-self/schedstat", O_RDONLY | O_CLOEXEC);
	on_two_cpus = has_peer_cpu;
	peer_is_remote = peer && peer->cpu != cpu;

	/* A peer thread on our own CPU needs no file, because this process's usage already includes its time. */
	if (peer_is_remote || (peer && peer->process != getpid())) {
		char path[64];
		snprintf(path, sizeof path, "/proc/%d/task/%d/schedstat", peer->process, peer->thread);
		peer_schedstat = open(path, O_RDONLY | O_CLOEXEC);
	}
}

static struct totals read_totals(void)
{
	struct totals totals = {.time_ns = monotonic_ns()};
	struct usage usage = on_two_cpus ? (struct usage){0} : usage_so_far();
	struct schedstat peer = read_schedstat(peer_schedstat);
	struct schedstat own = read_schedstat(own_schedstat);

	totals.waited_ns = own.waited_ns;
	if (peer_is_remote)
		totals.remote_waited_ns = peer.waited_ns;
	if (!on_two_cpus)
		totals.peers_ran_ns = usage.user_ns + usage.system_ns + peer.ran_ns - own.ran_ns;
	return totals;
}

bool was_crowded(void)
{
	static struct totals last;
	struct totals totals = read_totals();
	double elapsed = (double)(totals.time_ns - last.time_ns);
	double peers_share = (double)(totals.peers_ran_ns - last.peers_ran_ns) / elapsed;
	double waited_share = (double)(totals.waited_ns - last.waited_ns) / elapsed;
	double remote_waited_share = (double)(totals.remote_waited_ns - last.remote_waited_ns) / elapsed;
	last = totals;

	/* The kernel counts the time to wake an idle CPU as waiting, and that can be half of a round trip. A CPU that our
	 * own peers keep busy is never idle, so it can be held to a lower limit. */
	double limit = peers_share > 0.05 ? 0.25 : 0.6;
	return waited_share - peers_share > limit || remote_waited_share > 0.6;
}

int64_t busy_ns(void)
{
	char name[32];
	size_t length = (size_t)snprintf(name, sizeof name, "cpu%d ", cpu);

	char line[256];
	long long idle = -1;
	long long io_wait = 0;
	long long stolen = 0;
	FILE *stat = fopen("/proc/stat", "re");
	while (stat && idle < 0 && fgets(line, sizeof line, stat))
		if (!strncmp(line, name, length))
			sscanf(line + length, "%*s %*s %*s %lld %lld %*s %*s %lld", &idle, &io_wait, &stolen);
	if (stat)
		fclose(stat);

	return idle < 0 ? 0 : monotonic_ns() - (idle + io_wait + stolen) * (1000000000 / sysconf(_SC_CLK_TCK));
}
