/* Running a child program that is embedded in the reference. Each child writes one stamp to its standard output. */
#pragma once
#include "basics.h"
#include <sys/types.h>

/* Embeds the program CHILDREN/name, which the Makefile builds, as the bytes from name_start to name_end. */
#define EMBED(name)                                                                                    \
	__asm__(".pushsection .rodata\n" #name "_start: .incbin \"" CHILDREN "/" #name "\"\n" #name "_end:\n" \
		".popsection");                                                                        \
	extern const char name##_start[] __attribute__((visibility("hidden"))),                        \
		name##_end[] __attribute__((visibility("hidden")))

/* Redirects standard output into a non-blocking pipe, and returns the end to read from. */
int capture_output(void);
/* Copies an embedded program into a memfd. It runs the program once to check that it works, because an exec that fails
 * is fast and would give a misleadingly good figure. */
void load_program(const char *start, const char *end, int captured);

/* These start the loaded program, and store in `before` a stamp taken just before they did. */
pid_t fork_and_exec(int64_t *before);
pid_t spawn(int64_t *before);
/* Waits for a child to exit, and returns the stamp that it wrote. */
int64_t stamp_of(pid_t child, int captured);
