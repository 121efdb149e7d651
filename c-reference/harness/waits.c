#include "waits.h"
#include "clock.h"
#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { EMPTY, POSTED, SENDER_DONE };

void settle(void)
{
	for (int64_t until = monotonic_ns() + 20000; monotonic_ns() < until;)
		;
}

void post(struct mailbox *mailbox, int64_t stamp)
{
	mailbox->stamp = stamp;
	STORE(mailbox->state, POSTED);
	syscall(SYS_futex, &mailbox->state, FUTEX_WAKE, 1);
	STORE(mailbox->state, SENDER_DONE);
}

int64_t take(struct mailbox *mailbox)
{
	while (LOAD(mailbox->state) == EMPTY)
		syscall(SYS_futex, &mailbox->state, FUTEX_WAIT, EMPTY, NULL);
	while (LOAD(mailbox->state) != SENDER_DONE)
		sched_yield();

	STORE(mailbox->state, EMPTY);
	return mailbox->stamp;
}
