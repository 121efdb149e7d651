#include "parse.h"
#include <stdlib.h>
#include <string.h>

int64_t parse_count(const char *text)
{
	char *end;
	long long count = strtoll(text, &end, 10);
	return *text && !*end ? count : -1;
}

int64_t parse_time_ns(const char *text)
{
	static const struct { const char *name; double ns; } units[] = {
		{"ns", 1}, {"us", 1e3}, {"µs", 1e3}, {"\u03bcs", 1e3},
		{"ms", 1e6}, {"s", 1e9}, {"m", 60e9}, {"min", 60e9}, {"h", 3600e9},
	};
	char *unit;
	double number = strtod(text, &unit);
	unit += strspn(unit, " ");
	for (size_t i = 0; i < LENGTH(units); i++)
		if (!strcmp(unit, units[i].name) && number >= 0 && number * units[i].ns < 1e18)
			return (int64_t)(number * units[i].ns + 0.5);
	return -1;
}

int64_t parse_size(const char *text)
{
	static const char units[] = "kKmMgG";
	char *rest;
	long long number = strtoll(text, &rest, 10);
	if (rest == text || number < 0 || (*rest && (rest[1] || !strchr(units, *rest))))
		return -1;

	/* Each unit has two letters in the list, and is 2^10 times the one before it. */
	int shift = *rest ? 10 * (1 + (int)(strchr(units, *rest) - units) / 2) : 0;
	return number > INT64_MAX >> shift ? -1 : number << shift;
}
