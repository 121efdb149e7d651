/* The command line, and running each case in a clean process. */
#include "internal.h"
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>

int64_t time_ns = 200000000, sample_limit;
bool raw;
static enum clock_choice clock_choice;
static bool mitigate[2];

bool read_file(const char *path, char *text, size_t size)
{
	int file = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t length = file < 0 ? -1 : read(file, text, size - 1);
	if (file >= 0)
		close(file);
	text[length < 0 ? 0 : length] = 0;
	return length >= 0;
}

int64_t parse_count(const char *text)
{
	char *end;
	long long count = strtoll(text, &end, 10);
	return *text && !*end ? count : -1;
}

int64_t parse_time_ns(const char *text)
{
	static const struct { const char *name; double ns; } units[] = {
		{"ns", 1}, {"us", 1e3}, {"µs", 1e3}, {"ms", 1e6}, {"s", 1e9}, {"m", 60e9}, {"min", 60e9}, {"h", 3600e9},
	};
	char *unit;
	double number = strtod(text, &unit);
	unit += strspn(unit, " ");
	for (size_t i = 0; i < LENGTH(units); i++)
		if (!strcmp(unit, units[i].name) && number >= 0 && number * units[i].ns < 1e18)
			return (int64_t)(number * units[i].ns + 0.5);
	return -1;
}

__attribute__((noreturn, format(printf, 1, 2))) static void refuse(const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	fputs("error: ", stderr);
	vfprintf(stderr, format, arguments);
	va_end(arguments);
	fputs("; see --help\n", stderr);
	exit(BAD_INPUT);
}

static int64_t in_range(const char *flag, const char *text, int64_t (*parse)(const char *), int64_t least, int64_t most)
{
	int64_t value = parse(text);
	const char *unit = parse == parse_time_ns ? "ns" : "";
	if (value < least || value > most)
		refuse("--%s takes %lld%s to %lld%s, not '%s'", flag, (long long)least, unit, (long long)most, unit, text);
	return value;
}

static void set_flag(const char *flag, char *text, struct probe_option *options, size_t option_count)
{
	for (struct probe_option *option = options; option_count--; option++) {
		if (strcmp(flag, option->name))
			continue;
		option->text = text;
		if (option->parse)
			option->value = in_range(flag, text, option->parse, option->least, option->most);
		return;
	}
	if (!strcmp(flag, "cpu"))
		cpu = (int)in_range(flag, text, parse_count, 0, 8191);
	else if (!strcmp(flag, "peer-cpu"))
		peer_cpu = (int)in_range(flag, text, parse_count, 0, 8191);
	else if (!strcmp(flag, "time"))
		time_ns = in_range(flag, text, parse_time_ns, 1000000, 86400000000000);
	else if (!strcmp(flag, "samples"))
		sample_limit = in_range(flag, text, parse_count, 1, 1000000000);
	else if (!strcmp(flag, "clock") && !strcmp(text, "auto"))
		clock_choice = CLOCK_AUTO;
	else if (!strcmp(flag, "clock") && !strcmp(text, "counter"))
		clock_choice = CLOCK_COUNTER;
	else if (!strcmp(flag, "clock") && !strcmp(text, "monotonic"))
		clock_choice = CLOCK_FALLBACK;
	else if (!strcmp(flag, "mitigate"))
		for (char *name; (name = strsep(&text, ","));) {
			if (strcmp(name, "store-bypass") && strcmp(name, "indirect-branch"))
				refuse("--mitigate takes store-bypass and indirect-branch, not '%s'", name);
			mitigate[*name == 's' ? PR_SPEC_STORE_BYPASS : PR_SPEC_INDIRECT_BRANCH] = true;
		}
	else
		refuse("can't use --%s %s", flag, text);
}

static void reset_inherited_state(void)
{
	for (int stream = 0; stream < 3; stream++)
		if (fcntl(stream, F_GETFD) < 0 && open("/dev/null", O_RDWR) < 0)
			exit(FAILED);
	const int ours[] = {SIGALRM, SIGCHLD, SIGUSR1};
	for (size_t i = 0; i < LENGTH(ours); i++) {
		signal(ours[i], SIG_IGN); /* Discards a pending one. */
		signal(ours[i], SIG_DFL);
	}
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	sigset_t none;
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	prctl(PR_SET_TIMERSLACK, 50000UL);
	int policy = sched_getscheduler(0) & ~SCHED_RESET_ON_FORK;
	if (policy == SCHED_BATCH || policy == SCHED_IDLE)
		sched_setscheduler(0, SCHED_OTHER, &(struct sched_param){0});
}

bool is_real_time(void)
{
	int policy = sched_getscheduler(0) & ~SCHED_RESET_ON_FORK;
	return policy == SCHED_FIFO || policy == SCHED_RR || policy == SCHED_DEADLINE;
}

__attribute__((noreturn)) static void run_case(const struct test_case *test_case)
{
	if (!(test_case->traits & BLOCKS) && is_real_time())
		unsupported("it never sleeps, and could freeze its CPU under a real-time policy; drop chrt");
	if (test_case->traits & TWO_CPUS && peer_cpu < 0)
		unsupported("it needs two CPUs, and only one is allowed; widen the CPU set or give --peer-cpu");
	for (unsigned long which = 0; which < LENGTH(mitigate); which++) {
		if (!mitigate[which])
			continue;
		prctl(PR_SET_SPECULATION_CTRL, which, PR_SPEC_DISABLE, 0UL, 0UL);
		int state = prctl(PR_GET_SPECULATION_CTRL, which, 0UL, 0UL, 0UL);
		if (state < 0 || !(state & (PR_SPEC_DISABLE | PR_SPEC_FORCE_DISABLE)))
			unsupported("the kernel does not let a process turn the mitigation on here");
	}
	pin(cpu);
	start_watchdog();
	start_clock(clock_choice, test_case->traits & TWO_CPUS);
	test_case->measure();
	report_figures();
	_exit(MEASURED);
}

static int run_case_in_child(const struct test_case *test_case)
{
	pid_t child = fork();
	if (child == 0) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		run_case(test_case);
	}
	int status = 0;
	if (child < 0 || RETRY(waitpid(child, &status, 0)) < 0) {
		report_reason(UNSUPPORTED, "can't start a process; raise the limit on processes, or name one case");
		return UNSUPPORTED;
	}
	if (WIFEXITED(status))
		return WEXITSTATUS(status);
	int outcome = WTERMSIG(status) == SIGSYS ? UNSUPPORTED : FAILED;
	report_reason(outcome, outcome == FAILED ? strsignal(WTERMSIG(status)) : "a seccomp filter forbids a call that it needs");
	return outcome;
}

static void print_cases(FILE *to, const struct test_case *cases, size_t count)
{
	for (size_t i = 0; i < count; i++)
		fprintf(to, "%-13s %s\n", cases[i].name, cases[i].about);
}

int run_probe(int argc, char **argv, const char *probe, const struct test_case *cases, size_t case_count,
	      struct probe_option *options, size_t option_count)
{
	reset_inherited_state();
	unsigned chosen = 0;
	for (int i = 1; i < argc; i++) {
		char *word = argv[i], *equals = strchr(word, '=');
		if (!strcmp(word, "--help") || !strcmp(word, "-h")) {
			printf("Usage: %s [CASE]... [--cpu N] [--peer-cpu N] [--time 200ms | --samples N] [--raw] [--list]\n"
			       "       [--clock auto|counter|monotonic] [--mitigate LIST]", argv[0]);
			for (size_t n = 0; n < option_count; n++)
				if (options[n].parse)
					printf(" [--%s %s]", options[n].name, options[n].text);
			printf("\n\nThe reference for lat-%s. Its cases:\n", probe);
			print_cases(stdout, cases, case_count);
			return MEASURED;
		} else if (!strcmp(word, "--list")) {
			print_cases(stdout, cases, case_count);
			return MEASURED;
		} else if (!strcmp(word, "--raw")) {
			raw = true;
		} else if (!strncmp(word, "--", 2)) {
			if (!equals && i + 1 == argc)
				refuse("%s is unknown, or needs a value", word);
			if (equals)
				*equals = 0;
			set_flag(word + 2, equals ? equals + 1 : argv[++i], options, option_count);
		} else {
			size_t n = 0;
			while (n < case_count && strcmp(word, cases[n].name))
				n++;
			if (n == case_count) {
				print_cases(stderr, cases, case_count);
				refuse("'%s' is none of these cases", word);
			}
			chosen |= 1u << n;
		}
	}
	if (!choose_cpus())
		return BAD_INPUT;
	if (raw)
		prctl(PR_SET_PDEATHSIG, SIGKILL);
	bool measured = false, failed = false;
	for (size_t n = 0; n < case_count; n++) {
		if (chosen && !(chosen & 1u << n))
			continue;
		begin_report(probe, &cases[n]);
		if (chosen == 1u << n)
			run_case(&cases[n]);
		int status = run_case_in_child(&cases[n]);
		measured |= status == MEASURED;
		failed |= status == FAILED;
	}
	return failed ? FAILED : measured ? MEASURED : UNSUPPORTED;
}
