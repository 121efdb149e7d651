#include "peer.h"
#include "mapping.h"
#include "outcome.h"
#include "peer_reading.h"
#include "waits.h"
#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* This lies in shared memory, so that a peer process can fill it in. */
static struct peer {
	struct pinned_thread pinned;
	void (*serve)(void);
	struct mailbox ready;
	struct usage start_up;
} *peer;
/* This is 0 unless the peer is a process. */
static pid_t peer_pid;

static void on_peer_end(int signal_number)
{
	(void)signal_number;
	int status;
	if (waitpid(-1, &status, WNOHANG) <= 0)
		return;

	/* A peer that exits by itself has already printed why, so only its status is passed on. */
	if (WIFEXITED(status))
		_exit(WEXITSTATUS(status));
	give_up(FAILED, "its peer was killed");
}

static void *run_peer(void *is_process)
{
	pin(peer->pinned.cpu);
	peer->pinned.process = getpid();
	peer->pinned.thread = (pid_t)syscall(SYS_gettid);
	if (is_process)
		peer->start_up = usage_so_far();
	post(&peer->ready, 0);

	for (;;)
		peer->serve();
	return NULL;
}

static void prepare_peer(int on_cpu, void (*serve)(void))
{
	if (ignores_pins())
		unsupported("gVisor accepts a pin and pins nothing, so a peer can't be placed; run outside it");

	if (on_cpu != cpu)
		prepare_peer_readings();
	peer = shared_memory(sizeof *peer);
	*peer = (struct peer){.pinned.cpu = on_cpu, .serve = serve};
}

static void await_peer(void)
{
	take(&peer->ready);
	if (peer->pinned.cpu != cpu)
		set_reading_peer(peer->pinned);
}

const struct pinned_thread *pinned_peer(void)
{
	return peer ? &peer->pinned : NULL;
}

/* The thread is never joined. It ends when the process exits, right after the report. */
void peer_thread(int on_cpu, void (*serve)(void))
{
	prepare_peer(on_cpu, serve);
	pthread_t thread;
	errno = pthread_create(&thread, NULL, run_peer, NULL);
	need(-errno, "start a thread", "raise the limit on processes");
	await_peer();
}

pid_t peer_process(int on_cpu, void (*serve)(void))
{
	prepare_peer(on_cpu, serve);
	signal(SIGCHLD, on_peer_end);

	pid_t parent = getpid();
	peer_pid = (pid_t)need(fork(), "start a process", "raise the limit on processes");
	if (peer_pid == 0) {
		/* The peer must die with its parent, which may already have died before this request. */
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		if (getppid() != parent)
			_exit(FAILED);
		run_peer(peer);
	}
	await_peer();
	return peer_pid;
}

/* This thread shares its CPU with a kernel thread that spins, and must answer a signal quickly. So it asks for the shortest
 * scheduler time slice, which since Linux 6.12 lets it preempt the other thread as soon as it wakes. */
static void sleep_until_signalled(void)
{
	struct {
		uint32_t size, policy;
		uint64_t flags;
		int32_t nice, priority;
		uint64_t time_slice_ns, unused[2];
	} attributes = {.size = sizeof attributes, .nice = nice(0), .time_slice_ns = 100000};
	if (sched_getscheduler(0) == SCHED_OTHER)
		syscall(SYS_sched_setattr, 0, &attributes, 0);

	for (;;)
		pause();
}

void start_idle_peer(void)
{
	peer_thread(peer_cpu, sleep_until_signalled);
}

void kill_peer(void)
{
	if (!peer_pid)
		return;
	signal(SIGCHLD, SIG_DFL);
	kill(peer_pid, SIGKILL);
}

struct usage end_peer(void)
{
	if (!peer_pid)
		return (struct usage){0};
	kill_peer();
	RETRY(waitpid(peer_pid, NULL, 0));
	peer_pid = 0;
	return peer->start_up;
}
