/* How a reference describes its cases and its options. */
#pragma once
#include "basics.h"

enum {
	/* The case needs a second CPU. */
	TWO_CPUS = 1,
	/* The case waits by sleeping, so it is safe under a real-time policy. */
	BLOCKS = 2,
};

struct test_case {
	const char *name;
	const char *about;
	void (*measure)(void);
	/* Any of TWO_CPUS and BLOCKS. */
	int traits;
};

/* An option that only this reference has. `text` and `value` hold the default until the command line replaces them. */
struct probe_option {
	const char *name;
	const char *text;
	/* If this is NULL, any text is accepted and `value` is not set. */
	int64_t (*parse)(const char *text);
	int64_t least;
	int64_t most;
	int64_t value;
};

struct probe {
	const char *name;
	const struct test_case *cases;
	size_t case_count;
	struct probe_option *options;
	size_t option_count;
};
