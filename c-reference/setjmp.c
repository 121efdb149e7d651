/* The cost of a switch between two stacks with setjmp and longjmp. They can't create a stack, so setcontext is used
 * once, before sampling, to start the second one. */
#include "harness/harness.h"
#include <setjmp.h>

static jmp_buf main_side, other_side;
static volatile long visits;
static bool with_mask;

#define SWITCH(from, to)                        \
	do {                                    \
		if (!with_mask) {               \
			if (!_setjmp(from))     \
				_longjmp(to, 1); \
		} else if (!sigsetjmp(from, 1)) { \
			siglongjmp(to, 1);      \
		}                               \
	} while (0)

static void bounce(void)
{
	for (;; visits++)
		SWITCH(other_side, main_side);
}

__attribute__((noinline)) static void round_trips(void)
{
	for (volatile long i = 0; i < batch / 2; i++)
		SWITCH(main_side, other_side);
}

static void switches(long count)
{
	static ucontext_t second;
	make_second_context(&second, bounce);
	if (!sigsetjmp(main_side, 1))
		setcontext(&second);
	batch = count;
	while (wants_more())
		record(TIMED(round_trips()));
	prove(visits * 2 == operations(), "the other stack did not run each time");
}

static void registers_only(void) { switches(2000); }

static void mask_too(void)
{
	with_mask = true;
	switches(100);
}

int main(int argc, char **argv)
{
	static const struct test_case cases[] = {
		{"switch", "one switch by _setjmp and _longjmp", registers_only, 0},
		{"sigmask", "one switch by sigsetjmp and siglongjmp, with the signal mask", mask_too, 0},
	};
	return run_probe(argc, argv, "setjmp", cases, LENGTH(cases), NULL, 0);
}
