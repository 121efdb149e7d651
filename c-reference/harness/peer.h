/* The peer: a second thread or process that a case wakes, signals or talks to. A case has at most one. */
#pragma once
#include "cpus.h"
#include "usage.h"

/* These return once the peer is pinned and running. It calls `serve` again and again until the case ends. */
void peer_thread(int on_cpu, void (*serve)(void));
pid_t peer_process(int on_cpu, void (*serve)(void));
/* Starts a thread on `peer_cpu` that only sleeps, so that the witnesses can be read there. */
void start_idle_peer(void);

/* Returns NULL if there is no peer. */
const struct pinned_thread *pinned_peer(void);

/* Kills a peer process. This is async-signal-safe. */
void kill_peer(void);
/* Kills a peer process and waits for it. It returns what the peer used while starting, which is no part of the case. */
struct usage end_peer(void);
