/* Reading the CPU's counter. The fences keep the CPU from moving other instructions across the read. */
#pragma once
#include <stdint.h>

#if defined(__x86_64__)
#define COUNTER_NAME "tsc"
#define COUNTER_CLOCK_SOURCE "tsc"
static inline int64_t read_counter(void)
{
	uint64_t low, high;
	__asm__ volatile("lfence; rdtsc; lfence" : "=a"(low), "=d"(high) : : "memory");
	return (int64_t)(high << 32 | low);
}
#elif defined(__aarch64__)
#define COUNTER_NAME "cntvct"
#define COUNTER_CLOCK_SOURCE "arch_sys_counter"
static inline int64_t read_counter(void)
{
	int64_t ticks;
	__asm__ volatile("isb; mrs %0, cntvct_el0; isb" : "=r"(ticks) : : "memory");
	return ticks;
}
#else
#error "the references run on x86-64 and aarch64"
#endif
