/* The cost of a switch by sched_yield. */
#include "harness/harness.h"
#include <sched.h>

static struct {
	bool is_peers_turn;
	int64_t peer_resumed;
} *shared;

static void serve(void)
{
	while (!LOAD(shared->is_peers_turn))
		sched_yield();
	shared->peer_resumed = now();
	STORE(shared->is_peers_turn, false);
}

/* The scheduler may return from a yield without switching. So a sample lasts until the peer has really run, and the
 * samples that needed more than one yield are counted. */
static void switches(bool between_processes)
{
	shared = shared_memory(sizeof *shared);
	if (between_processes)
		peer_process(cpu, serve);
	else
		peer_thread(cpu, serve);

	long repeated = 0;
	while (wants_more()) {
		int64_t start = OPENING_STAMP(now);
		int64_t yields = 0;
		for (STORE(shared->is_peers_turn, true); LOAD(shared->is_peers_turn); yields++)
			sched_yield();
		repeated += yields > 1;
		record(shared->peer_resumed - start);
	}

	note_count("switches", operations());
	note_count("switches_needing_more_yields", repeated);
	if (repeated * 2 > operations())
		unsupported("most yields did not switch under this scheduler");
}

static void threads(void) { switches(false); }
static void processes(void) { switches(true); }

static void alone(void)
{
	while (wants_more()) {
		int refused;
		record(TIMED(refused = sched_yield()));
		prove(!refused, "the yield was refused");
	}
	if (used.involuntary_switches * 4 > operations())
		unsupported("other tasks took the CPU at many yields; choose an idle one with --cpu");
}

int main(int argc, char **argv)
{
	static const struct test_case cases[] = {
		{"thread", "one switch between two threads on one CPU", threads, 0},
		{"process", "one switch between two processes on one CPU", processes, 0},
		{"alone", "a yield with nothing else to run", alone, 0},
	};
	return run_probe(argc, argv, "yield", cases, LENGTH(cases), NULL, 0);
}
