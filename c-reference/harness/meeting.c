/* Reading the witnesses of two CPUs together. shared/harness/witness/meeting.rs has the diagram. */
#include "internal.h"
#include <signal.h>
#include <sys/syscall.h>

#define LINES 16
#define PATIENCE_NS 5000000

enum { APART, INVITED, ARRIVED, PAUSING };
struct line {
	uint32_t value;
} __attribute__((aligned(128)));

static struct {
	struct line stage, lines[LINES];
	struct reading peer;
} *room;
static struct pinned guest;

static inline void relax(void)
{
#if defined(__x86_64__)
	__builtin_ia32_pause();
#else
	__asm__ volatile("isb");
#endif
}

/* Until the line holds `value`, or with `equal` false, any other. */
static inline bool await_match(struct line *line, uint32_t value, bool equal, bool pausing)
{
	for (int64_t deadline = 0;;) {
		for (int look = 0; look < 2000; look++) {
			if ((LOAD(line->value) == value) == equal)
				return true;
			if (pausing)
				relax();
		}
		if (!deadline)
			deadline = monotonic_ns() + PATIENCE_NS;
		if (monotonic_ns() > deadline)
			return false;
	}
}

static inline bool await(struct line *line, uint32_t value, bool pausing)
{
	return await_match(line, value, true, pausing);
}

static bool advance(uint32_t from, uint32_t to)
{
	return __atomic_compare_exchange_n(&room->stage.value, &from, to, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE);
}

static void attend(void)
{
	room->peer = read_witnesses();
	STORE(room->stage.value, PAUSING);
	if (!await(&room->lines[0], 1, true))
		return;
	for (uint32_t pass = 0; pass < 2; pass++) {
		for (int i = 0; i < LINES; i++) {
			if (!await(&room->lines[i], 2 * pass + 1, false))
				return;
			STORE(room->lines[i].value, 2 * pass + 2);
		}
	}
}

static void on_invitation(int signal_number)
{
	(void)signal_number;
	if (advance(INVITED, ARRIVED)) {
		attend();
		STORE(room->stage.value, APART);
	}
}

void prepare_meetings(void)
{
	room = shared_memory(sizeof *room);
	signal(SIGURG, on_invitation);
}

void invite(struct pinned peer)
{
	guest = peer;
}

bool has_meetings(void)
{
	return room;
}

static bool pass_lines(uint32_t pass)
{
	for (int i = 0; i < LINES; i++) {
		STORE(room->lines[i].value, 2 * pass + 1);
		if (!await(&room->lines[i], 2 * pass + 2, false))
			return false;
	}
	return true;
}

static bool read_together(struct reading *reading)
{
	*reading = read_witnesses();
	if (!await(&room->stage, PAUSING, false))
		return false;
	reading->width_apart = (float)additions_per_ns() / reading->ghz;
	reading->peer_width = room->peer.width;
	reading->peer_ghz = room->peer.ghz;

	/* The first pass warms the TLBs. */
	bool passed = pass_lines(0);
	reading->distance_ns = (float)net_ns(TIMED(passed = passed && pass_lines(1))) / (2 * LINES);
	return passed;
}

bool meet(struct reading *reading)
{
	check_pin(guest.thread, guest.cpu);
	if (LOAD(room->stage.value) != APART)
		return false;
	for (int i = 0; i < LINES; i++)
		STORE(room->lines[i].value, 0);

	STORE(room->stage.value, INVITED);
	syscall(SYS_tgkill, guest.process, guest.thread, SIGURG);
	if (!await_match(&room->stage, INVITED, false, false) && advance(INVITED, APART))
		return false;
	/* If we were held up, the peer has read alone, and the reading is void. It still waits for the lines. */
	uint32_t stage = LOAD(room->stage.value);
	bool met = stage != APART && read_together(reading) && stage == ARRIVED;

	/* The next sample expects to find the peer back in its own wait. */
	await(&room->stage, APART, false);
	settle();
	return met;
}
