/* The deadline on every wait: the case fails if the watchdog is not fed for about 7 seconds. */
#pragma once

void start_watchdog(void);
void feed_watchdog(void);
void stop_watchdog(void);
