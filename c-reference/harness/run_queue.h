/* Noticing another task on the case's CPUs, mainly by the time that our threads wait in the run queue. */
#pragma once
#include "cpus.h"

/* `peer` is NULL if the case has none. */
void watch_run_queues(const struct pinned_thread *peer, bool has_peer_cpu);
/* Whether another task had one of our CPUs for much of the time since the last call. */
bool was_crowded(void);
/* A running total of the time that the measuring CPU was busy, good to 10 ms. Only differences of it have a meaning. */
int64_t busy_ns(void);
