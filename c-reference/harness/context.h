/* Starting a function on a second stack, for the references that switch between two. */
#pragma once
#include "outcome.h"
#include <ucontext.h>

static inline void make_second_context(ucontext_t *context, void (*entry)(void))
{
	static char stack[64 << 10];
	need(getcontext(context), "get a context", "use glibc");
	context->uc_stack = (stack_t){.ss_sp = stack, .ss_flags = 0, .ss_size = sizeof stack};
	makecontext(context, entry, 0);
}
