/* The cost of one swapcontext, which is half a round trip. */
#include "harness/harness.h"

#define ROUND_TRIPS 50

static ucontext_t main_context, other_context;
static volatile long visits;

static void bounce(void)
{
	for (;;) {
		visits++;
		swapcontext(&other_context, &main_context);
	}
}

__attribute__((noinline)) static void round_trips(void)
{
	for (volatile int i = 0; i < ROUND_TRIPS; i++)
		swapcontext(&main_context, &other_context);
}

static void swaps(void)
{
	make_second_context(&other_context, bounce);
	batch = 2 * ROUND_TRIPS;
	while (wants_more())
		record(TIMED(round_trips()));
	prove(visits * 2 == operations(), "the other context did not run each time");
}

int main(int argc, char **argv)
{
	static const struct test_case cases[] = {
		{"ucontext", "one swapcontext", swaps, 0},
	};
	return run_probe(argc, argv, "coroutine", cases, LENGTH(cases), NULL, 0);
}
