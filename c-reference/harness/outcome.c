#include "outcome.h"
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#define LONGEST_REASON 512

/* Copies a text into a JSON string, and returns the end of the copy. */
static char *copy_quoted(char *to, const char *text)
{
	*to++ = '"';
	for (; *text; text++) {
		if (*text == '"' || *text == '\\')
			*to++ = '\\';
		*to++ = (unsigned char)*text < ' ' ? ' ' : *text;
	}
	*to++ = '"';
	return to;
}

void report_reason(enum exit_status status, const char *reason)
{
	char line[2 * LONGEST_REASON + 64];
	char *end = line;
	if (raw_output) {
		end = stpcpy(end, "{\"result\":{\"Err\":{");
		end = stpcpy(end, status == FAILED ? "\"Failed\":" : "\"Unsupported\":");
		end = copy_quoted(end, reason);
		end = stpcpy(end, "}}}\n");
	} else {
		end = stpcpy(end, status == FAILED ? "  failed: " : "  unsupported: ");
		end = stpcpy(end, reason);
		end = stpcpy(end, "\n\n");
	}
	write_unbuffered(line, (size_t)(end - line));
}

void give_up(enum exit_status status, const char *reason)
{
	report_reason(status, reason);
	_exit(status);
}

void give_up_on_clock(void)
{
	if (!raw_output)
		give_up(FAILED, "the clock went backwards or changed its rate; try --clock monotonic");

	say("{\"result\":{\"Err\":\"UnsteadyClock\"}}\n");
	flush_output();
	_exit(FAILED);
}

#define GIVE_UP_WITH_FORMAT(status)                          \
	char reason[LONGEST_REASON];                         \
	va_list arguments;                                   \
	va_start(arguments, format);                         \
	vsnprintf(reason, sizeof reason, format, arguments); \
	va_end(arguments);                                   \
	give_up(status, reason)

void unsupported(const char *format, ...)
{
	GIVE_UP_WITH_FORMAT(UNSUPPORTED);
}

void fail(const char *format, ...)
{
	GIVE_UP_WITH_FORMAT(FAILED);
}

static bool is_limited(int resource)
{
	struct rlimit limit;
	return !getrlimit(resource, &limit) && limit.rlim_cur != RLIM_INFINITY;
}

/* Where the error itself tells what ran out, that is named in place of the caller's guess. */
static const char *remedy_for(int error, const char *guess)
{
	switch (error) {
	case EMFILE:
		return "raise the limit on open files (ulimit -n)";
	case ENOSPC:
	case EDQUOT:
		return "free some space";
	case EFBIG:
		return "raise the limit on file size (ulimit -f)";
	case ENOMEM:
		if (is_limited(RLIMIT_AS))
			return "raise the limit on memory (ulimit -v)";
		return is_limited(RLIMIT_DATA) ? "raise the limit on memory (ulimit -d)" : "free some memory";
	default:
		return guess;
	}
}

long need(long result, const char *doing, const char *remedy)
{
	if (result >= 0)
		return result;

	int error = errno;
	unsupported("can't %s: %s; %s", doing, strerror(error), remedy_for(error, remedy));
}
