/* What is known of the core before any reading. */
#pragma once
#include "basics.h"

bool is_emulated(void);
/* No empty core of this generation has fewer adders. */
double least_width(void);
