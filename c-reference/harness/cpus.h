/* Choosing CPUs and pinning threads to them. */
#pragma once
#include "basics.h"
#include <sys/types.h>

/* The CPU of the measuring thread, and the one for a peer. Each is -1 until the command line or `choose_cpus` sets it,
 * and `peer_cpu` stays -1 if only one CPU is allowed. */
extern int cpu;
extern int peer_cpu;

struct pinned_thread {
	pid_t process;
	pid_t thread;
	int cpu;
};

/* Chooses the CPUs that the user did not. It prints an error and returns false if the user's choice can't be used. */
bool choose_cpus(void);
/* Pins the calling thread, and checks that the pin took effect. */
void pin(int to_cpu);
/* In these two, a `thread` of 0 means the caller. `check_pin` fails the case if the thread has been moved. */
bool is_pinned(pid_t thread, int to_cpu);
void check_pin(pid_t thread, int to_cpu);
/* Whether this is a sandbox that reports a pin as set and does not apply it. */
bool ignores_pins(void);
