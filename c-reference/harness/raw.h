/* Printing a round's result for the driver, as the line of JSON that shared/record/round.rs describes. */
#pragma once
#include "basics.h"

/* `--raw --list` begins with this, by which the driver knows a reference of its own release. */
#define PROTOCOL_LINE "{\"protocol\":1}"

/* What a case has noted of itself. */
struct note {
	const char *name;
	int64_t value;
	/* A setting, and not a count. */
	bool is_setting;
};

struct round {
	bool on_two_cpus;
	int revision;
	struct note notes[8];
	size_t note_count;
	/* The clock's ticks in a second, and the nanoseconds of one operation for each unit of a sample. */
	double hz;
	double ns_per_unit;
};

void say_for_driver(const struct round *round);
