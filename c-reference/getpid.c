/* The cost of entering and leaving the kernel. */
#include "harness/harness.h"
#include <sys/syscall.h>

#define TURNS 1000

static void single(void)
{
	long pid = getpid();
	long returned;
	while (wants_more()) {
		record(TIMED(returned = syscall(SYS_getpid)));
		prove(returned == pid, "getpid returned something else");
	}
}

static void loop(void)
{
	long pid = getpid();
	long returned = 0;
	batch = TURNS;
	while (wants_more()) {
		record(TIMED(for (int turn = 0; turn < TURNS; turn++) returned = syscall(SYS_getpid)));
		prove(returned == pid, "getpid returned something else");
	}
}

/* Counts TURNS turns. It is written in assembly, instruction for instruction as in the Rust probe, so that the figure does
 * not depend on a compiler's choices. */
__attribute__((always_inline)) static inline long empty_loop(void)
{
	long count = 0;
	long turns = TURNS;
#if defined(__x86_64__)
	__asm__ volatile(".p2align 6\n1: add $1, %0\n dec %1\n jnz 1b" : "+r"(count), "+r"(turns) : : "cc");
#else
	__asm__ volatile(".p2align 6\n1: add %0, %0, #1\n subs %1, %1, #1\n b.ne 1b" : "+r"(count), "+r"(turns) : : "cc");
#endif
	return count;
}

static void empty(void)
{
	note_revision(1);
	batch = TURNS;
	while (wants_more()) {
		long count;
		record(TIMED(count = empty_loop()));
		prove(count == TURNS, "the loop was cut short");
	}
}

int main(int argc, char **argv)
{
	static const struct test_case cases[] = {
		{"syscall", "one getpid system call", single, 0},
		{"loop", "getpid, averaged over a tight loop", loop, 0},
		{"empty", "the same loop without the system call", empty, 0},
	};
	return run_probe(argc, argv, "getpid", cases, LENGTH(cases), NULL, 0);
}
