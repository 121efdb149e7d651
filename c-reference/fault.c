/* The cost of a page fault. */
#include "harness/harness.h"
#include <sys/mman.h>

#define PAGES 64

static void anonymous(void)
{
	size_t page = (size_t)sysconf(_SC_PAGESIZE);
	char *memory = mmap(NULL, PAGES * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	need(-(memory == MAP_FAILED), "map memory", "raise the limit on memory");
	madvise(memory, PAGES * page, MADV_NOHUGEPAGE);
	for (size_t index = 0; wants_more(); index = (index + 1) % PAGES) {
		if (index == 0)
			need(madvise(memory, PAGES * page, MADV_DONTNEED), "discard pages", "allow it in the sandbox");
		volatile char *target = memory + index * page;
		record(TIMED(*target = 1));
	}
	if (!used.page_faults)
		unsupported("this kernel counts no page faults, so the work can't be proved");
	prove(used.page_faults >= operations(), "the kernel counted too few page faults");
}

int main(int argc, char **argv)
{
	static const struct test_case cases[] = {
		{"anon", "the first write to a page of anonymous memory", anonymous, 0},
	};
	return run_probe(argc, argv, "fault", cases, LENGTH(cases), NULL, 0);
}
