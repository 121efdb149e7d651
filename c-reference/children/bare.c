/* A program with no loader and no libc that reports when it began. The kernel enters with argc on top of the stack. */
#include "stamp.h"

#if defined(__x86_64__)
__asm__(".text; .globl _start; _start: mov (%rsp), %edi; call begin");
#else
__asm__(".text; .globl _start; _start: ldr w0, [sp]; bl begin");
#endif

__attribute__((used)) void begin(int argc)
{
	report(stamp(argc));
	system_call(__NR_exit_group, 0, 0, 0);
}
