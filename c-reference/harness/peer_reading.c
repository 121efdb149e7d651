/* The peer's side runs in a signal handler, so it works whatever the peer is doing, and lets it sleep in between.
 *
 *   measuring thread        stage        peer
 *   send the signal         REQUESTED
 *   read the witnesses      READING      read the witnesses
 *   read the width again    PAUSING      pause
 *   pass the cache lines                 pass them back
 *                           IDLE         return to its own wait
 */
#include "peer_reading.h"
#include "clock.h"
#include "mapping.h"
#include "waits.h"
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A line's address decides which part of the shared cache it passes through, so the time is averaged over several. */
#define LINES 16
/* This is longer than a scheduler time slice, which the peer may have to wait out. */
#define TIMEOUT_NS 5000000

enum { IDLE, REQUESTED, READING, PAUSING };

/* Some CPUs fetch cache lines in pairs, so each value has 128 bytes to itself. */
struct line {
	uint32_t value;
} __attribute__((aligned(128)));

static struct {
	struct line stage;
	struct line lines[LINES];
	struct reading peer_reading;
} *shared;
static struct pinned_thread peer;

/* Leaves the core's execution units to the other hardware thread for a moment. */
static inline void relax(void)
{
#if defined(__x86_64__)
	__builtin_ia32_pause();
#else
	__asm__ volatile("isb");
#endif
}

/* Spins until the line holds `value`, or, if `equal` is false, any other value. It returns false on a timeout. The clock
 * is read only after many tries, so that a short wait does not pay for it. */
static inline bool await_match(struct line *line, uint32_t value, bool equal, bool pausing)
{
	for (int64_t deadline = 0;;) {
		for (int attempt = 0; attempt < 2000; attempt++) {
			if ((LOAD(line->value) == value) == equal)
				return true;
			if (pausing)
				relax();
		}

		if (!deadline)
			deadline = monotonic_ns() + TIMEOUT_NS;
		if (monotonic_ns() > deadline)
			return false;
	}
}

static inline bool await(struct line *line, uint32_t value, bool pausing)
{
	return await_match(line, value, true, pausing);
}

/* Returns false if the other side changed the stage first. */
static bool change_stage(uint32_t from, uint32_t to)
{
	return __atomic_compare_exchange_n(&shared->stage.value, &from, to, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE);
}

static void read_as_peer(void)
{
	shared->peer_reading = read_witnesses();
	STORE(shared->stage.value, PAUSING);
	if (!await(&shared->lines[0], 1, true))
		return;

	for (uint32_t pass = 0; pass < 2; pass++) {
		for (int i = 0; i < LINES; i++) {
			if (!await(&shared->lines[i], 2 * pass + 1, false))
				return;
			STORE(shared->lines[i].value, 2 * pass + 2);
		}
	}
}

static void on_request(int signal_number)
{
	(void)signal_number;
	if (change_stage(REQUESTED, READING)) {
		read_as_peer();
		STORE(shared->stage.value, IDLE);
	}
}

void prepare_peer_readings(void)
{
	shared = shared_memory(sizeof *shared);
	signal(SIGURG, on_request);
}

void set_reading_peer(struct pinned_thread started)
{
	peer = started;
}

bool has_peer_readings(void)
{
	return shared;
}

/* Writes an odd number to each line, and waits for the peer to answer with the next even one. */
static bool pass_lines(uint32_t pass)
{
	for (int i = 0; i < LINES; i++) {
		STORE(shared->lines[i].value, 2 * pass + 1);
		if (!await(&shared->lines[i], 2 * pass + 2, false))
			return false;
	}
	return true;
}

static bool read_as_measurer(struct reading *reading)
{
	*reading = read_witnesses();
	if (!await(&shared->stage, PAUSING, false))
		return false;

	reading->width_with_peer_paused = (float)additions_per_ns() / reading->ghz;
	reading->peer_width = shared->peer_reading.width;
	reading->peer_ghz = shared->peer_reading.ghz;
	reading->peer_window = shared->peer_reading.window;

	/* The first pass warms the TLBs, and only the second is timed. */
	bool passed = pass_lines(0);
	reading->core_to_core_ns = (float)net_ns(TIMED(passed = passed && pass_lines(1))) / (2 * LINES);
	return passed;
}

bool read_with_peer(struct reading *reading)
{
	check_pin(peer.thread, peer.cpu);
	/* The peer may still be in the handler from a reading that timed out. */
	if (LOAD(shared->stage.value) != IDLE)
		return false;
	for (int i = 0; i < LINES; i++)
		STORE(shared->lines[i].value, 0);

	/* If the peer does not answer in time, the request is withdrawn. */
	STORE(shared->stage.value, REQUESTED);
	syscall(SYS_tgkill, peer.process, peer.thread, SIGURG);
	if (!await_match(&shared->stage, REQUESTED, false, false) && change_stage(REQUESTED, IDLE))
		return false;

	/* If this thread was delayed, the peer is already pausing, so the two readings are not simultaneous. This side
	 * is still carried out, because the peer is waiting for the cache lines. */
	uint32_t stage = LOAD(shared->stage.value);
	bool simultaneous = stage != IDLE && read_as_measurer(reading) && stage == READING;

	/* The next sample expects to find the peer back in its own wait. */
	await(&shared->stage, IDLE, false);
	settle();
	return simultaneous;
}
