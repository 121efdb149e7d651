/* What is known of the core before any reading. */
#pragma once
#include "basics.h"

bool is_emulated(void);
/* Whether another hardware thread can run on the core of a CPU. */
bool may_have_sibling(int of_cpu);
/* No empty core of this generation has fewer adders, or a smaller window. */
double least_width(void);
int least_window(void);
