/* A minimal, dynamically linked program that reports when main began. */
#include "stamp.h"

int main(int argc, char **argv)
{
	(void)argv;
	report(stamp(argc));
}
