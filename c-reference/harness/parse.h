/* Parsers for command-line values. Each returns -1 for a text that it can't read. */
#pragma once
#include "basics.h"

int64_t parse_count(const char *text);
/* A number of bytes, which may end in K, M or G, in upper or lower case. K is 1,024. */
int64_t parse_size(const char *text);
/* A number with a unit, such as 200us or 1.5s. */
int64_t parse_time_ns(const char *text);
