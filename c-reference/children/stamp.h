/* How a child program takes a stamp and sends it to its parent. It makes its own system calls, since one child has no libc. */
#pragma once
#include "../harness/counter.h"
#include <asm/unistd.h>

static inline void system_call(long number, long first, long second, long third)
{
#if defined(__x86_64__)
	__asm__ volatile("syscall" : "+a"(number) : "D"(first), "S"(second), "d"(third) : "rcx", "r11", "memory");
#else
	register long x8 __asm__("x8") = number, x0 __asm__("x0") = first, x1 __asm__("x1") = second, x2 __asm__("x2") = third;
	__asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2) : "memory");
#endif
}

/* The parent passes an extra argument when it uses CLOCK_MONOTONIC. */
static inline int64_t stamp(int argc)
{
	if (argc < 2)
		return read_counter();
	int64_t time[2] = {0};
	system_call(__NR_clock_gettime, 1, (long)time, 0);
	return time[0] * 1000000000 + time[1];
}

static inline void report(int64_t ticks)
{
	system_call(__NR_write, 1, (long)&ticks, sizeof ticks);
}
