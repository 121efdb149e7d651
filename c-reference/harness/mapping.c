#include "mapping.h"
#include "files.h"
#include "outcome.h"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/* This much memory must be free beyond the working set, for the rest of the process. */
#define SPARE (32 << 20)

void *shared_memory(size_t size)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	need(-(memory == MAP_FAILED), "map shared memory", "raise the limit on memory");
	return memory;
}

/* Returns the number that follows `key` in a file, or -1 if there is none. */
static long long number_in(const char *path, const char *key)
{
	char text[4096];
	const char *found = read_file(path, text, sizeof text) ? strstr(text, key) : NULL;
	if (!found)
		return -1;

	char *end;
	long long number = strtoll(found + strlen(key), &end, 10);
	return end == found + strlen(key) ? -1 : number;
}

/* A mapping that is too large still succeeds, and the kernel then kills the process when it touches the pages. So the
 * machine's free memory is checked first, and the limit of our version 2 cgroup and of each one above it. */
static void check_free_memory(size_t size)
{
	long long needed = (long long)size + SPARE;
	long long available_kib = number_in("/proc/meminfo", "MemAvailable:");
	bool fits = available_kib < 0 || available_kib * 1024 >= needed;

	char groups[4096];
	char path[4200];
	char *group = read_file("/proc/self/cgroup", groups, sizeof groups) ? strstr(groups, "0::/") : NULL;
	for (char *end = group ? strchrnul(group, '\n') : NULL; end; end = strrchr(group, '/')) {
		*end = 0;
		snprintf(path, sizeof path, "/sys/fs/cgroup%s/memory.max", group + 3);
		long long limit = number_in(path, "");
		fits &= limit < 0 || limit >= needed;
	}

	if (!fits)
		unsupported("it needs %lld MiB, which the machine or its cgroup can't spare", needed >> 20);
}

char *map_region(size_t size, bool huge)
{
	if (size > SPARE / 4)
		check_free_memory(size);

	char *start = mmap(NULL, size + HUGE_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	need(-(start == MAP_FAILED), "map memory", "raise the limit on memory");
	madvise(start, size + HUGE_PAGE, huge ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
	return start + -(uintptr_t)start % HUGE_PAGE;
}
