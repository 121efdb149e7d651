/* The cost of starting a process. */
#include "harness/harness.h"

EMBED(main);
EMBED(bare);

static struct probe_option options[] = {{"resident", "0", parse_size, 0, 1LL << 40, 0}};

/* Gives the parent --resident bytes of touched memory, whose page tables a fork must then copy. */
static void make_resident(void)
{
	size_t size = (size_t)options[0].value;
	if (!size)
		return;
	note_setting("resident", options[0].value);
	memset(map_region(size, false), 1, size);
}

/* `image` is NULL for a child that runs no program of its own. */
static void sample_starts(const char *image, const char *image_end, pid_t (*start)(int64_t *before))
{
	int captured = capture_output();
	if (image)
		load_program(image, image_end, captured);
	make_resident();
	while (wants_more()) {
		int64_t before;
		pid_t child = start(&before);
		record(stamp_of(child, captured) - before);
	}
}

static pid_t fork_and_stamp(int64_t *before)
{
	int64_t start = OPENING_STAMP(now);
	pid_t child = fork();
	if (child == 0) {
		int64_t stamp = now();
		_exit(write(STDOUT_FILENO, &stamp, sizeof stamp) != sizeof stamp);
	}
	*before = start;
	return (pid_t)need(child, "fork", "raise the limit on processes");
}

static void to_main(void) { sample_starts(main_start, main_end, fork_and_exec); }
static void to_bare(void) { sample_starts(bare_start, bare_end, fork_and_exec); }
static void to_child(void) { sample_starts(NULL, NULL, fork_and_stamp); }
static void spawn_to_main(void) { sample_starts(main_start, main_end, spawn); }

int main(int argc, char **argv)
{
	static const struct test_case cases[] = {
		{"main", "from before fork to main in a minimal dynamically linked program", to_main, BLOCKS},
		{"bare", "from before fork to a program with no loader and no libc", to_bare, BLOCKS},
		{"fork", "from before fork to the child's first instruction", to_child, BLOCKS},
		{"spawn", "from before posix_spawn to main", spawn_to_main, BLOCKS},
	};
	return run_probe(argc, argv, "exec", cases, LENGTH(cases), options, LENGTH(options));
}
