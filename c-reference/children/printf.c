/* Reports how long its first printf took. The printed text comes out after the report, when exit flushes it. */
#include "stamp.h"
#include <stdio.h>

int main(int argc, char **argv)
{
	(void)argv;
	int64_t start = stamp(argc);
	printf("hello world\n");
	report(stamp(argc) - start);
}
