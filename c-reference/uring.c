/* The time to an io_uring completion, with the raw system calls. */
#include "harness/harness.h"
#include <dirent.h>
#include <fcntl.h>
#include <linux/io_uring.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#define ENTRIES 8
#define NO_POLLING "this kernel's io_uring reads a pipe through a worker, which adds a wake; it needs Linux 5.15"
/* These are defined here because older kernel headers lack them. */
enum { OP_READ = 22, REGISTER_WORKER_AFFINITY = 17, FORCE_ASYNC = 1 << 4 };

static int ring;
static unsigned *submit_tail, *submit_flags, *complete_head, *complete_tail, complete_mask;
static struct io_uring_sqe *submissions;
static struct io_uring_cqe *completions;
static uint64_t sequence;

static char *map(size_t length, off_t part)
{
	void *memory = mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, ring, part);
	need(-(memory == MAP_FAILED), "map the ring", "raise the limit on memory");
	return memory;
}

static long enter(unsigned submit, unsigned await, unsigned flags)
{
	return RETRY(syscall(SYS_io_uring_enter, ring, submit, await, flags, NULL, 0));
}

static void set_up(unsigned flags)
{
	const char *remedy = remedy_for_refusal("kernel", "io_uring_disabled", geteuid() ? 1 : 2);
	struct io_uring_params layout = {.flags = flags, .sq_thread_cpu = flags ? (unsigned)peer_cpu : 0, .sq_thread_idle = 1000};
	ring = (int)need(syscall(SYS_io_uring_setup, ENTRIES, &layout), "set up io_uring", remedy);
	need(enter(0, 0, 0), "enter a ring", remedy);
	char *submit = map(layout.sq_off.array + ENTRIES * sizeof(unsigned), IORING_OFF_SQ_RING);
	char *complete = map(layout.cq_off.cqes + layout.cq_entries * sizeof *completions, IORING_OFF_CQ_RING);
	submissions = (void *)map(ENTRIES * sizeof *submissions, IORING_OFF_SQES);
	submit_tail = (void *)(submit + layout.sq_off.tail);
	submit_flags = (void *)(submit + layout.sq_off.flags);
	complete_head = (void *)(complete + layout.cq_off.head);
	complete_tail = (void *)(complete + layout.cq_off.tail);
	completions = (void *)(complete + layout.cq_off.cqes);
	complete_mask = layout.cq_entries - 1;
	for (unsigned i = 0; i < ENTRIES; i++)
		((unsigned *)(void *)(submit + layout.sq_off.array))[i] = i;
}

static inline void push(struct io_uring_sqe request)
{
	request.user_data = ++sequence;
	submissions[*submit_tail % ENTRIES] = request;
	STORE(*submit_tail, *submit_tail + 1);
}

static inline bool has_completed(void)
{
	return LOAD(*complete_tail) != *complete_head;
}

static inline void pop(int expected)
{
	struct io_uring_cqe completion = completions[*complete_head & complete_mask];
	STORE(*complete_head, *complete_head + 1);
	if (completion.res == -EINVAL)
		unsupported("this kernel's io_uring lacks the request; it needs Linux 5.6");
	prove(completion.user_data == sequence && completion.res == expected, "the request did not complete as it should");
}

static inline void await(unsigned submit, int expected)
{
	do
		prove(enter(submit, 1, IORING_ENTER_GETEVENTS) >= 0, "the ring refused a call");
	while (submit = 0, !has_completed());
	pop(expected);
}

/* Returns whether this process has a thread whose name starts with `prefix`. io_uring's threads don't inherit our pin, so
 * it also checks that each is pinned to `on_cpu`, unless that is negative. */
static bool has_kernel_thread(const char *prefix, int on_cpu)
{
	bool found = false;
	DIR *tasks = opendir("/proc/self/task");
	for (struct dirent *task; tasks && (task = readdir(tasks));) {
		char path[300], name[32];
		snprintf(path, sizeof path, "/proc/self/task/%s/comm", task->d_name);
		if (*task->d_name == '.' || !read_file(path, name, sizeof name) || strncmp(name, prefix, strlen(prefix)))
			continue;
		found = true;
		if (on_cpu >= 0 && !is_pinned(atoi(task->d_name), on_cpu))
			unsupported("the pin of io_uring's thread did not take");
	}
	return found;
}

static void check_kernel_thread(const char *prefix, int on_cpu)
{
	if (!has_kernel_thread(prefix, on_cpu))
		unsupported("can't find io_uring's thread to check its pin; it needs procfs and Linux 5.12");
}

static void nops(uint8_t flags)
{
	while (wants_more())
		record(TIMED(push((struct io_uring_sqe){.opcode = IORING_OP_NOP, .flags = flags}); await(1, 0)));
}

static void inline_nops(void)
{
	set_up(0);
	nops(0);
}

static void through_worker(void)
{
	set_up(0);
	uint64_t mask[128] = {0};
	mask[cpu / 64] = 1ULL << cpu % 64;
	need(syscall(SYS_io_uring_register, ring, REGISTER_WORKER_AFFINITY, mask, sizeof mask), "pin io_uring's workers", "it needs Linux 5.14");
	/* At the limit on processes the kernel can't start its worker, and would cancel the request or retry for a while.
	 * A trial fork finds that out first, and gives a clear reason. */
	if (need(fork(), "start a worker", "raise the limit on processes") == 0)
		_exit(0);
	RETRY(wait(NULL));
	nops(FORCE_ASYNC);
	check_kernel_thread("iou-wrk", cpu);
}

static inline void polled_nop(void)
{
	push((struct io_uring_sqe){.opcode = IORING_OP_NOP});
	__atomic_thread_fence(__ATOMIC_SEQ_CST);
	if (LOAD(*submit_flags) & IORING_SQ_NEED_WAKEUP)
		enter(0, 0, IORING_ENTER_SQ_WAKEUP);
	while (!has_completed())
		;
	pop(0);
}

static void through_polling_thread(void)
{
	set_up(IORING_SETUP_SQPOLL | IORING_SETUP_SQ_AFF);
	while (wants_more())
		record(TIMED(polled_nop()));
	check_kernel_thread("iou-sqp", peer_cpu);
}

static int pipe_ends[2];
static bool *read_is_pending;

static void write_stamp(void)
{
	while (!LOAD(*read_is_pending))
		;
	STORE(*read_is_pending, false);
	settle();
	int64_t stamp = OPENING_STAMP(now);
	prove(write(pipe_ends[1], &stamp, sizeof stamp) == sizeof stamp, "the write failed");
}

static void reads(void)
{
	static int64_t written;
	set_up(0);
	need(pipe(pipe_ends), "make a pipe", "raise the limit on open files");
	/* Before Linux 6.4, io_uring polls a pipe only if it is non-blocking, and otherwise reads it in a worker thread. */
	need(fcntl(pipe_ends[0], F_SETFL, O_NONBLOCK), "set up a pipe", "allow it in the sandbox");
	read_is_pending = shared_memory(sizeof *read_is_pending);
	peer_thread(peer_cpu, write_stamp);
	while (wants_more()) {
		push((struct io_uring_sqe){.opcode = OP_READ, .fd = pipe_ends[0], .addr = (uintptr_t)&written, .len = sizeof written});
		enter(1, 0, 0);
		if (has_completed()) {
			if (completions[*complete_head & complete_mask].res == -EAGAIN)
				unsupported(NO_POLLING);
			pop(sizeof written);
			prove(false, "the read did not wait");
		}
		STORE(*read_is_pending, true);
		await(0, sizeof written);
		record(now() - LOAD(written));
	}
	if (has_kernel_thread("iou-wrk", -1))
		unsupported(NO_POLLING);
}

int main(int argc, char **argv)
{
	static const struct test_case cases[] = {
		{"nop", "a no-op from submission to completion, inline", inline_nops, 0},
		{"async", "the same through a kernel worker on the same CPU", through_worker, BLOCKS},
		{"sqpoll", "the same through a polling thread on the other CPU", through_polling_thread, TWO_CPUS},
		{"read", "from a write on the other CPU to the completion of a pending read", reads, TWO_CPUS},
	};
	return run_probe(argc, argv, "uring", cases, LENGTH(cases), NULL, 0);
}
