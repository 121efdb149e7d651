/* The time from kill to the handler. */
#include "harness/harness.h"
#include <signal.h>

static volatile int64_t handler_began;
static struct mailbox *mailbox;

static void handler(int signal_number)
{
	handler_began = now();
	(void)signal_number;
}

/* It is always inlined, because a return from it would otherwise be timed too. */
__attribute__((always_inline)) static inline int64_t stamp_and_kill(pid_t target)
{
	int64_t start = OPENING_STAMP(now);
	need(kill(target, SIGUSR1), "send a signal", "allow it in the sandbox");
	return start;
}

static void to_self(void)
{
	signal(SIGUSR1, handler);
	for (pid_t self = getpid(); wants_more(); handler_began = 0) {
		int64_t start = stamp_and_kill(self);
		prove(handler_began, "the handler did not run");
		record(handler_began - start);
	}
}

static void await_signal(void)
{
	static const sigset_t none;
	handler_began = 0;
	sigsuspend(&none);
	if (handler_began)
		post(mailbox, handler_began);
}

static void to_process(int on_cpu)
{
	mailbox = shared_memory(sizeof *mailbox);
	signal(SIGUSR1, handler);

	/* The peer inherits this mask, and unblocks the signal only inside sigsuspend. So a signal can't be handled just
	 * before the peer goes to sleep, which would leave it asleep for ever. */
	sigset_t ours;
	sigemptyset(&ours);
	sigaddset(&ours, SIGUSR1);
	sigprocmask(SIG_BLOCK, &ours, NULL);

	pid_t peer = peer_process(on_cpu, await_signal);
	while (wants_more()) {
		if (on_cpu != cpu)
			settle();
		int64_t start = stamp_and_kill(peer);
		record(take(mailbox) - start);
	}
}

static void same_cpu(void) { to_process(cpu); }
static void other_cpu(void) { to_process(peer_cpu); }

int main(int argc, char **argv)
{
	static const struct test_case cases[] = {
		{"self", "from kill to the handler, in one process", to_self, 0},
		{"process", "the same into a sleeping process on the same CPU", same_cpu, BLOCKS},
		{"cross", "the same into a sleeping process on another CPU", other_cpu, BLOCKS | TWO_CPUS},
	};
	return run_probe(argc, argv, "signal", cases, LENGTH(cases), NULL, 0);
}
