/* The cost of waking a thread. */
#include "harness/harness.h"
#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>

static uint32_t *word;
static struct mailbox *mailbox;
static int requests[2], replies[2];

static void sleep_on_futex(void)
{
	if (syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, 0, NULL) == 0)
		post(mailbox, now());
}

static void futex_cross(void)
{
	word = shared_memory(sizeof *word);
	mailbox = shared_memory(sizeof *mailbox);
	peer_thread(peer_cpu, sleep_on_futex);
	while (wants_more()) {
		settle();
		/* The call returns 1 only if it found the peer asleep. Otherwise nothing was woken, so it is tried again. */
		int64_t start;
		while (start = OPENING_STAMP(now), syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, 1) != 1)
			sched_yield();
		record(take(mailbox) - start);
	}
}

static inline void send_token(int to, uint32_t token)
{
	prove(RETRY(write(to, &token, sizeof token)) == sizeof token, "a write failed");
}

static void echo(void)
{
	uint32_t token;
	read_exactly(requests[0], &token, sizeof token);
	send_token(replies[1], token);
}

static void pipe_round_trips(void)
{
	need(pipe(requests) | pipe(replies), "make a pipe", "raise the limit on open files");
	peer_process(cpu, echo);
	for (uint32_t sent = 1, returned; wants_more(); sent++) {
		record(TIMED(send_token(requests[1], sent); read_exactly(replies[0], &returned, sizeof returned)));
		prove(returned == sent, "another token came back");
	}
}

int main(int argc, char **argv)
{
	static const struct test_case cases[] = {
		{"futex-cross", "from the wake call to the sleeper running, on another CPU", futex_cross, TWO_CPUS | BLOCKS},
		{"pipe", "a round trip through pipes between two processes on one CPU", pipe_round_trips, BLOCKS},
	};
	/* No case here uses it, but the driver passes a probe's options to its reference too. */
	static struct probe_option options[] = {{"idle", "2ms", parse_time_ns, 1000, 1000000000, 2000000}};
	return run_probe(argc, argv, "wake", cases, LENGTH(cases), options, LENGTH(options));
}
