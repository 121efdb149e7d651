/* Printing a case's figures: for people, or with --raw for the driver. */
#pragma once
#include "probe.h"

/* Records something that changes what the figure means, such as the size of a message. */
void note_setting(const char *name, int64_t value);
/* Records how often something happened while sampling. */
void note_count(const char *name, int64_t value);
/* Raise a case's revision, which is otherwise 0, whenever its timed code changes. It tells the driver that a difference
 * from an earlier build is not a change of the machine. */
void note_revision(int revision);

void begin_report(const char *probe, const struct test_case *test_case);
/* Call this after sampling. It ends the case without a figure if the clock was not good enough for it. */
void report_figures(void);
