/* Sandboxes that only pretend. */
#include "internal.h"
#include <sys/utsname.h>

/* gVisor, which has always given this date as its kernel's. */
bool ignores_pins(void)
{
	struct utsname system;
	return !uname(&system) && strstr(system.version, "Sun Jan 10 15:06:54 PST 2016");
}
