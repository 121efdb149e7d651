/* Measuring the size of the core's reorder buffer, after Henry Wong (2013). See docs/method.md. */
#pragma once
#include "basics.h"

/* The window of an empty core, if the driver has given it with --window, and otherwise 0. */
extern int full_window;

/* `ghz` is the core's present frequency, and the loops run `scale` times as long as they need to with a fine clock. */
void find_window(double ghz, long scale);
/* The size that was found, half of it or twice it. It is 0 where the window can't be measured. */
int read_window(double ghz);
