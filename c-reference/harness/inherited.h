/* The state that this process inherits from its parent. */
#pragma once
#include "basics.h"

/* Undoes what could break or slow a case: closed standard streams, blocked or ignored signals, an unusual timer slack,
 * and the batch and idle scheduling policies. A real-time policy is kept, because the user chose it with chrt. */
void reset_inherited_state(void);
bool is_real_time(void);
/* The remedy for a call that the sysctl GROUP.NAME or a seccomp filter may have refused. It names only what is in effect.
 * The sysctl refuses this process from the value `refusing` on. */
const char *remedy_for_refusal(const char *group, const char *name, int refusing);
const char *why_no_huge_page(void);
