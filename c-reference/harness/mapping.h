/* Mapping memory. */
#pragma once
#include "basics.h"

#define HUGE_PAGE (2 << 20)

/* Zeroed memory that stays shared with a peer process after the fork. */
void *shared_memory(size_t size);
/* The working set of a case, aligned for a huge page. The case is unsupported if there is too little free memory. */
char *map_region(size_t size, bool huge);
/* Makes the case unsupported unless this much memory is free. A mapping that is too large still succeeds, and the kernel
 * then kills the process when it touches the pages. */
void check_free_memory(size_t size);
