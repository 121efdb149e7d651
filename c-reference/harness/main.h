/* Running the cases that the command line asks for, each in a fresh process. */
#pragma once
#include "probe.h"

/* A reference's `main` calls this, and returns its result as the exit status. */
int run_probe(int argc, char **argv, const char *probe, const struct test_case *cases, size_t case_count,
	      struct probe_option *options, size_t option_count);
