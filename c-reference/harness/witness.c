/* A few microseconds of fixed work that tell the state of the hardware: see docs/method.md. */
#include "internal.h"
#include <math.h>
#if defined(__x86_64__)
#include <cpuid.h>
#endif

#define CYCLES_PER_TURN 60
#define ADDITIONS_PER_TURN 193
#define CHAIN_TURNS 60
#define WIDE_TURNS 100

static long scale;

#if defined(__x86_64__)
__attribute__((noinline)) static void chain(long turns)
{
	__asm__ volatile(".p2align 6\n1: .rept 20\n imul %%eax, %%eax\n .endr\n dec %0\n jnz 1b" : "+c"(turns) : : "rax", "cc");
}

__attribute__((noinline)) static void wide(long turns)
{
	__asm__ volatile(".p2align 6\n1: .rept 24\n .irp n, 8, 9, 10, 11, 12, 13, 14, 15\n add %0, %%r\\n\n .endr\n .endr\n"
			 "dec %0\n jnz 1b"
			 : "+c"(turns) : : "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15", "cc");
}

double least_width(void)
{
	unsigned signature, b, c, d;
	__cpuid(1, signature, b, c, d);
	bool is_zen_5 = (signature >> 8 & 0xf) + (signature >> 20 & 0xff) >= 0x1a;
	return is_zen_5 ? 4.5 : __builtin_cpu_supports("bmi2") ? 4 : 3;
}

static bool is_emulated(void)
{
	unsigned a, name[3];
	__cpuid(0x40000000, a, name[0], name[1], name[2]);
	return !memcmp(name, "TCGTCGTCGTCG", sizeof name);
}
#else
__attribute__((noinline)) static void chain(long turns)
{
	__asm__ volatile(".p2align 6\n1: .rept 60\n add x9, x9, x9\n .endr\n subs %0, %0, #1\n b.ne 1b" : "+r"(turns) : : "x9", "cc");
}

__attribute__((noinline)) static void wide(long turns)
{
	__asm__ volatile(".p2align 6\n1: .rept 24\n .irp n, 8, 9, 10, 11, 12, 13, 14, 15\n add x\\n, x\\n, %0\n .endr\n .endr\n"
			 "subs %0, %0, #1\n b.ne 1b"
			 : "+r"(turns) : : "x8", "x9", "x10", "x11", "x12", "x13", "x14", "x15", "cc");
}

double least_width(void)
{
	return 2;
}

static bool is_emulated(void)
{
	uint64_t hz;
	__asm__("mrs %0, cntfrq_el0" : "=r"(hz));
	return hz == 62500000;
}
#endif

const char *start_witnesses(void)
{
	if (is_emulated())
		return "emulated";
	/* With a coarser or slower clock the work is longer in proportion, up to a point. */
	scale = (long)fmax(ceil(fmax(clock_step, clock_overhead / 4) * 1e9 / rough_hz / 12), 1);
	return scale > 8 ? "coarse-clock" : NULL;
}

int64_t witness_cost_ns(void)
{
	return 8000 * scale;
}

double net_ns(int64_t ticks)
{
	return fmax((double)ticks - clock_overhead, 1) * 1e9 / rough_hz;
}

static double turns_per_ns(void (*work)(long), long turns)
{
	turns *= scale;
	return (double)turns / net_ns(TIMED(work(turns)));
}

double additions_per_ns(void)
{
	return ADDITIONS_PER_TURN * turns_per_ns(wide, WIDE_TURNS);
}

struct reading read_witnesses(void)
{
	double first = turns_per_ns(chain, CHAIN_TURNS);
	/* The case has pushed the code out of the caches. */
	wide(4);
	double additions = additions_per_ns();
	/* An interrupted chain would make a shared core look wide, so the faster of two counts. */
	double ghz = CYCLES_PER_TURN * fmax(first, turns_per_ns(chain, CHAIN_TURNS));
	return (struct reading){.width = (float)(additions / ghz), .ghz = (float)ghz};
}
