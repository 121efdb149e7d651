/* Waiting for a peer. The watchdog ends a wait that lasts too long. */
#pragma once
#include "basics.h"

/* Spins for 20 µs, which gives a thread on another CPU that is about to sleep the time to fall asleep. */
void settle(void);

/* Carries one stamp at a time from a peer to the measuring thread. It must lie in shared memory. */
struct mailbox {
	int64_t stamp;
	uint32_t state;
};

void post(struct mailbox *mailbox, int64_t stamp);
/* Waits for a stamp. It then yields until the peer has finished posting, so that a peer on the same CPU is back in its
 * own wait before the next sample begins. */
int64_t take(struct mailbox *mailbox);
