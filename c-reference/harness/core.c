#include "core.h"
#include "files.h"
#include <string.h>

#if defined(__x86_64__)
#include <cpuid.h>

/* QEMU's emulator gives this as the name of its hypervisor. */
bool is_emulated(void)
{
	unsigned a, name[3];
	__cpuid(0x40000000, a, name[0], name[1], name[2]);
	return !memcmp(name, "TCGTCGTCGTCG", sizeof name);
}

/* BMI2 came with Haswell, as did the fourth adder, and every Zen has both. */
double least_width(void)
{
	unsigned signature, b, c, d;
	__cpuid(1, signature, b, c, d);
	bool is_zen_5 = (signature >> 8 & 0xf) + (signature >> 20 & 0xff) >= 0x1a;
	return is_zen_5 ? 5 : __builtin_cpu_supports("bmi2") ? 4 : 3;
}
#else
#include <sys/auxv.h>

#define APPLE 0x61

struct core_id {
	/* This is false where the kernel does not let user space read the main ID register. */
	bool is_known;
	unsigned implementer;
	unsigned part;
};

static struct core_id core_id(void)
{
	if (!(getauxval(AT_HWCAP) & HWCAP_CPUID))
		return (struct core_id){0};

	uint64_t id;
	__asm__ volatile("mrs %0, midr_el1" : "=r"(id));
	return (struct core_id){true, id >> 24 & 0xff, id >> 4 & 0xfff};
}

/* QEMU is known by its own model of CPU, by the counter's rate in its older models, or by the name that it gives its
 * machine unless KVM runs it. Under macOS's hypervisor the name is the same, but the core is Apple's. */
bool is_emulated(void)
{
	uint64_t hz;
	__asm__("mrs %0, cntfrq_el0" : "=r"(hz));
	struct core_id core = core_id();

	char product[64];
	bool is_qemus_machine = read_file("/sys/class/dmi/id/product_name", product, sizeof product) &&
				strstr(product, "QEMU Virtual Machine") && core.implementer != APPLE;
	return hz == 62500000 || (core.is_known && core.implementer == 0 && core.part == 'Q') || is_qemus_machine;
}

double least_width(void)
{
	return 2;
}
#endif
