/* The cost of printing a line. It is built with -fno-builtin-printf, because the compiler would otherwise call puts. */
#include "harness/harness.h"
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>

#define BATCH 100
#define HELLO "hello world\n"

EMBED(printf);
static char stream_buffer[4096];

/* Proves that `line` came out of the captured output so many times. */
static void expect(int captured, const char *line, long times)
{
	char arrived[sizeof stream_buffer];
	size_t length = strlen(line);
	memset(arrived, 0, length * (size_t)times);
	read_exactly(captured, arrived, length * (size_t)times);
	while (times--)
		prove(!memcmp(arrived + length * (size_t)times, line, length), "other text came out");
}

static inline void fully_buffered(int (*print)(void), const char *line)
{
	int captured = capture_output();
	int length = 0;
	setvbuf(stdout, stream_buffer, _IOFBF, sizeof stream_buffer);
	batch = BATCH;
	while (wants_more()) {
		record(TIMED(for (int i = 0; i < BATCH; i++) length = print()));
		prove(!fflush(stdout) && (size_t)length == strlen(line), "printf wrote another length");
		expect(captured, line, BATCH);
	}
}

static void line_buffered(int captured, const char *arrives_as)
{
	setvbuf(stdout, stream_buffer, _IOLBF, sizeof stream_buffer);
	while (wants_more()) {
		int length;
		record(TIMED(length = printf(HELLO)));
		prove(length == sizeof HELLO - 1, "printf wrote another length");
		expect(captured, arrives_as, 1);
	}
}

static int print_hello(void) { return printf(HELLO); }
static int print_formatted(void) { return printf("%d %s %.2f\n", 42, "hello", 1.25); }
static void buffered(void) { fully_buffered(print_hello, HELLO); }
static void formatted(void) { fully_buffered(print_formatted, "42 hello 1.25\n"); }
static void into_pipe(void) { line_buffered(capture_output(), HELLO); }

static void into_terminal(void)
{
	const char *doing = "open a pseudo-terminal";
	const char *remedy = "mount devpts and allow the ptmx device";
	int master = (int)need(posix_openpt(O_RDWR | O_NOCTTY), doing, remedy);
	char name[64];
	need(unlockpt(master) || ptsname_r(master, name, sizeof name) ? -1 : 0, doing, remedy);
	need(dup2((int)need(open(name, O_RDWR | O_NOCTTY), doing, remedy), STDOUT_FILENO), doing, remedy);
	line_buffered(master, "hello world\r\n");
}

static void first(void)
{
	int captured = capture_output();
	load_program(printf_start, printf_end, captured);
	while (wants_more()) {
		int64_t before;
		record(stamp_of(fork_and_exec(&before), captured));
		expect(captured, HELLO, 1);
	}
}

int main(int argc, char **argv)
{
	static const struct test_case cases[] = {
		{"buffered", "printf of a constant line into a fully buffered stream", buffered, 0},
		{"format", "the same with an integer, a string and a float to convert", formatted, 0},
		{"pipe", "line-buffered printf into a drained pipe", into_pipe, 0},
		{"tty", "line-buffered printf into a drained pseudo-terminal", into_terminal, 0},
		{"first", "the first printf of a process", first, 0},
	};
	return run_probe(argc, argv, "printf", cases, LENGTH(cases), NULL, 0);
}
