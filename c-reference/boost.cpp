// The cost of one Boost.Context switch, which is half a round trip. It uses the primitive under Boost's fibers.
#include <boost/context/detail/fcontext.hpp>
extern "C" {
#include "harness/harness.h"
}

using namespace boost::context::detail;

static const int round_trips = 1000;
static long visits;

static void bounce(transfer_t from)
{
	for (;;) {
		visits++;
		from = jump_fcontext(from.fctx, nullptr);
	}
}

static void switches()
{
	static char stack[64 << 10];
	fcontext_t other = make_fcontext(stack + sizeof stack, sizeof stack, bounce);
	batch = 2 * round_trips;
	while (wants_more())
		record(TIMED(for (int i = 0; i < round_trips; i++) other = jump_fcontext(other, nullptr).fctx));
	prove(visits * 2 == operations(), "the other context did not run each time");
}

int main(int argc, char **argv)
{
	static const struct test_case cases[] = {
		{"boost", "one Boost.Context switch", switches, 0},
	};
	return run_probe(argc, argv, "coroutine", cases, LENGTH(cases), NULL, 0);
}
