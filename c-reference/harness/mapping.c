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

/* One version of cgroups: how our line in /proc/self/cgroup goes on before the path, and its files. */
struct hierarchy {
	const char *marker, *mount, *limits[2], *held[2];
};

static const struct hierarchy hierarchies[] = {
	{":memory:", "/sys/fs/cgroup/memory", {"memory.limit_in_bytes"}, {"total_rss ", "total_shmem "}},
	{"0::", "/sys/fs/cgroup", {"memory.max", "memory.high"}, {"anon ", "\nshmem "}},
};

static long long number_in_group(const struct hierarchy *hierarchy, const char *group, const char *file, const char *key)
{
	char path[4200];
	snprintf(path, sizeof path, "%s%s/%s", hierarchy->mount, group, file);
	return number_in(path, key);
}

/* Checks our cgroup and each one above it. In a container only the last of these exists, as the top of the tree. */
static bool fits_in(const struct hierarchy *hierarchy, long long needed)
{
	char groups[4096];
	char *group = read_file("/proc/self/cgroup", groups, sizeof groups) ? strstr(groups, hierarchy->marker) : NULL;
	if (!group)
		return true;

	group += strlen(hierarchy->marker);
	for (char *end = strchrnul(group, '\n'); end; end = strrchr(group, '/')) {
		*end = 0;
		long long held = 0;
		for (size_t i = 0; i < LENGTH(hierarchy->held); i++) {
			long long bytes = number_in_group(hierarchy, group, "memory.stat", hierarchy->held[i]);
			held += bytes > 0 ? bytes : 0;
		}
		for (size_t i = 0; i < LENGTH(hierarchy->limits) && hierarchy->limits[i]; i++) {
			long long limit = number_in_group(hierarchy, group, hierarchy->limits[i], "");
			if (limit >= 0 && limit - held < needed)
				return false;
		}
	}
	return true;
}

void check_free_memory(size_t size)
{
	if (size <= SPARE / 4)
		return;

	long long needed = (long long)(size + size / 256) + SPARE;
	long long available_kib = number_in("/proc/meminfo", "MemAvailable:");
	bool fits = available_kib < 0 || available_kib * 1024 >= needed;
	for (size_t i = 0; i < LENGTH(hierarchies); i++)
		fits &= fits_in(&hierarchies[i], needed);

	if (!fits)
		unsupported("it needs %lld MiB, which the machine or its cgroup can't spare", needed >> 20);
}

char *map_region(size_t size, bool huge)
{
	check_free_memory(size);

	char *start = mmap(NULL, size + HUGE_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	need(-(start == MAP_FAILED), "map memory", "raise the limit on memory");
	madvise(start, size + HUGE_PAGE, huge ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
	return start + -(uintptr_t)start % HUGE_PAGE;
}
