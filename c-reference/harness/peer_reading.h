/* Reading the witnesses on the measuring CPU and on the peer's CPU at the same time. */
#pragma once
#include "cpus.h"
#include "witness.h"

/* Call this before the peer starts, so that it inherits the shared memory and the signal handler. */
void prepare_peer_readings(void);
/* Call this once the peer is running. */
void set_reading_peer(struct pinned_thread peer);
bool has_peer_readings(void);
/* Returns false if the two sides did not read at the same time, which makes the reading useless. */
bool read_with_peer(struct reading *reading);
