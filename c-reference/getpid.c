/* The cost of entering and leaving the kernel. */
#include "harness/harness.h"
#include <sys/syscall.h>

#define LOOP 1000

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
	batch = LOOP;
	while (wants_more()) {
		record(TIMED(for (int turn = 0; turn < LOOP; turn++) returned = syscall(SYS_getpid)));
		prove(returned == pid, "getpid returned something else");
	}
}

static void empty(void)
{
	batch = LOOP;
	while (wants_more()) {
		int turn;
		record(TIMED(for (turn = 0; turn < LOOP; turn++) __asm__ volatile("" : "+r"(turn))));
		prove(turn == LOOP, "the loop was cut short");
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
