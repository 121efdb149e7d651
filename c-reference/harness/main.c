#include "main.h"
#include "clock.h"
#include "cpus.h"
#include "inherited.h"
#include "options.h"
#include "outcome.h"
#include "output.h"
#include "report.h"
#include "samples.h"
#include "watchdog.h"
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static void turn_on_mitigation(unsigned long which)
{
	prctl(PR_SET_SPECULATION_CTRL, which, PR_SPEC_DISABLE, 0UL, 0UL);

	/* The request can fail where the mitigation is already forced on, so only the resulting state is checked. */
	int state = prctl(PR_GET_SPECULATION_CTRL, which, 0UL, 0UL, 0UL);
	if (state < 0 || !(state & (PR_SPEC_DISABLE | PR_SPEC_FORCE_DISABLE)))
		unsupported("the kernel does not let a process turn the mitigation on here");
}

__attribute__((noreturn)) static void run_case(const struct test_case *test_case, const struct request *request)
{
	bool on_two_cpus = test_case->traits & TWO_CPUS;
	if (!(test_case->traits & BLOCKS) && is_real_time())
		unsupported("it never sleeps, and could freeze its CPU under a real-time policy; drop chrt");
	if (on_two_cpus && peer_cpu < 0)
		unsupported("it needs two CPUs, and only one is allowed; widen the CPU set or give --peer-cpu");

	for (unsigned long which = 0; which < LENGTH(request->mitigate); which++)
		if (request->mitigate[which])
			turn_on_mitigation(which);
	pin(cpu);

	start_watchdog();
	start_clock(request->clock_choice, on_two_cpus);
	prepare_sampling(request->time_ns, request->sample_limit, request->wait_ns, on_two_cpus);
	test_case->measure();
	stop_watchdog();

	report_figures();
	_exit(MEASURED);
}

static int run_case_in_child(const struct test_case *test_case, const struct request *request)
{
	pid_t child = fork();
	if (child == 0) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		run_case(test_case, request);
	}

	int status = 0;
	if (child < 0 || RETRY(waitpid(child, &status, 0)) < 0) {
		report_reason(UNSUPPORTED, "can't start a process; raise the limit on processes, or name one case");
		return UNSUPPORTED;
	}
	if (WIFEXITED(status))
		return WEXITSTATUS(status);

	if (WTERMSIG(status) == SIGXCPU) {
		report_reason(UNSUPPORTED, "it reached the limit on CPU time; raise that (ulimit -t)");
		return UNSUPPORTED;
	}

	enum exit_status outcome = WTERMSIG(status) == SIGSYS ? UNSUPPORTED : FAILED;
	report_reason(outcome, outcome == FAILED ? strsignal(WTERMSIG(status)) : "a seccomp filter forbids a call that it needs");
	return outcome;
}

int run_probe(int argc, char **argv, const char *probe, const struct test_case *cases, size_t case_count,
	      struct probe_option *options, size_t option_count)
{
	reset_inherited_state();
	struct request request = read_command_line(argc, argv, &(struct probe){probe, cases, case_count, options, option_count});
	if (!choose_cpus())
		return BAD_INPUT;

	/* A round that the driver started must not outlive the driver. */
	if (request.raw)
		prctl(PR_SET_PDEATHSIG, SIGKILL);
	open_output(request.raw);

	bool measured = false;
	bool failed = false;
	for (size_t n = 0; n < case_count; n++) {
		if (request.chosen && !(request.chosen & 1u << n))
			continue;
		begin_report(probe, &cases[n]);

		/* A case that is the only one asked for runs in this process, and does not return. */
		if (request.chosen == 1u << n)
			run_case(&cases[n], &request);

		int status = run_case_in_child(&cases[n], &request);
		measured |= status == MEASURED;
		failed |= status == FAILED;
	}
	return failed ? FAILED : measured ? MEASURED : UNSUPPORTED;
}
