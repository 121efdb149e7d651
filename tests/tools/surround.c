/* Things that other software does to a probe.
 *
 *   surround no-huge-pages|landlock|seccomp COMMAND...   runs the command with that inherited
 *   surround scanner                                     holds a fanotify group open for two minutes
 *   surround interrupts CPU                              keeps interrupting that CPU for two minutes
 */
#define _GNU_SOURCE
#include <linux/filter.h>
#include <linux/perf_event.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/fanotify.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define FORBID_MAKING_BLOCK_DEVICES (1 << 11)

static int restrict_with_landlock(void)
{
    uint64_t handled = FORBID_MAKING_BLOCK_DEVICES;
    long ruleset = syscall(SYS_landlock_create_ruleset, &handled, sizeof handled, 0);
    return ruleset < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || syscall(SYS_landlock_restrict_self, ruleset, 0);
}

/* It allows everything, but reads an argument many times first, so the kernel has to run it on every call. */
static int add_seccomp_filter(void)
{
    struct sock_filter code[201];
    for (int i = 0; i < 200; i++)
        code[i] = (struct sock_filter)BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args));
    code[200] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    struct sock_fprog program = {201, code};
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program);
}

/* Reading a counter of another CPU has the kernel call a function there. */
static int interrupt_cpu(int cpu)
{
    struct perf_event_attr attributes = {.type = PERF_TYPE_SOFTWARE, .size = sizeof attributes};
    int counter = (int)syscall(SYS_perf_event_open, &attributes, -1, cpu, -1, 0);
    uint64_t count;
    while (read(counter, &count, sizeof count) > 0)
        usleep(20);
    return 1;
}

int main(int argc, char **argv)
{
    if (argc < 2)
        return 2;
    if (!strcmp(argv[1], "scanner"))
        return fanotify_init(FAN_CLASS_CONTENT, 0) < 0 || sleep(120);
    if (argc < 3)
        return 2;
    if (!strcmp(argv[1], "interrupts")) {
        alarm(120);
        return interrupt_cpu(atoi(argv[2]));
    }

    int failed;
    if (!strcmp(argv[1], "landlock"))
        failed = restrict_with_landlock();
    else if (!strcmp(argv[1], "seccomp"))
        failed = add_seccomp_filter();
    else
        failed = prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    return failed || execvp(argv[2], argv + 2);
}
