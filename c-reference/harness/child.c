#include "child.h"
#include "clock.h"
#include "files.h"
#include "inherited.h"
#include "outcome.h"
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#ifndef MFD_EXEC
#define MFD_EXEC 0x10U
#endif
/* A child whose exec fails exits with errno plus this, to tell it from the dynamic loader's status of 1. */
#define ERRNO_OFFSET 2

static int program;
static char path[32];
static char *arguments[3] = {"child"};
static char *no_environment[1];

int capture_output(void)
{
	int ends[2];
	need(pipe2(ends, O_CLOEXEC | O_NONBLOCK), "make a pipe", "raise the limit on open files");
	need(dup2(ends[1], STDOUT_FILENO), "redirect the output", "allow it in the sandbox");
	close(ends[1]);
	return ends[0];
}

void load_program(const char *start, const char *end, int captured)
{
	const char *remedy = remedy_for_refusal("vm", "memfd_noexec", 2);

	/* Kernels before 6.3 refuse MFD_EXEC, and don't need it. The file is not closed on exec, because an emulator such as
	 * qemu-user opens it again afterwards. */
	if ((program = memfd_create("child", MFD_EXEC)) < 0)
		program = (int)need(memfd_create("child", 0), "create the child program", remedy);
	while (start < end)
		start += need(write(program, start, (size_t)(end - start)), "write the child program", "raise the limit on file size");
	snprintf(path, sizeof path, "/proc/self/fd/%d", program);
	arguments[1] = use_monotonic ? "monotonic" : NULL;

	pid_t trial = (pid_t)need(fork(), "fork", "raise the limit on processes");
	if (trial == 0) {
		close(STDERR_FILENO);
		fexecve(program, arguments, no_environment);
		_exit(errno + ERRNO_OFFSET);
	}

	int status = 0;
	prove(RETRY(waitpid(trial, &status, 0)) == trial && WIFEXITED(status), "the child was killed");
	int code = WEXITSTATUS(status);
	if (code == 1 || code == 127 || code == ENOENT + ERRNO_OFFSET)
		unsupported("the dynamic loader or libc is missing, or older than the build's; install glibc or build on this machine");
	errno = code - ERRNO_OFFSET;
	need(-code, "execute the child program", remedy);

	char output[64];
	prove(read(captured, output, sizeof output) > 0, "the child wrote no stamp");
}

pid_t fork_and_exec(int64_t *before)
{
	int64_t start = OPENING_STAMP(now);
	pid_t child = fork();
	if (child == 0) {
		fexecve(program, arguments, no_environment);
		_exit(1);
	}
	*before = start;
	return (pid_t)need(child, "fork", "raise the limit on processes");
}

pid_t spawn(int64_t *before)
{
	pid_t child;
	*before = OPENING_STAMP(now);
	errno = posix_spawn(&child, path, NULL, NULL, arguments, no_environment);
	need(-errno, "spawn the child program", "it needs procfs mounted");
	return child;
}

int64_t stamp_of(pid_t child, int captured)
{
	int status;
	int64_t stamp;
	prove(RETRY(waitpid(child, &status, 0)) == child && status == 0, "the child did not finish");
	read_exactly(captured, &stamp, sizeof stamp);
	return stamp;
}
