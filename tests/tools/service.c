/* A service to be followed. Each worker has a request due every 10 ms, works on it, and logs it if it took over 8 ms.
 *
 * Usage: service WORKERS IDLE-THREADS WORK-US [block|spawn]
 * With block, a worker sleeps uninterruptibly in place of working. With spawn, a child of vfork does the work.
 */
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static int64_t work_ns;

static int64_t now_ns(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return (int64_t)time.tv_sec * 1000000000 + time.tv_nsec;
}

/* No disk can be made slow without root. This wait is as uninterruptible, and its memory tells it from that of vfork. */
static void block(void)
{
    if (syscall(SYS_clone, CLONE_VFORK | SIGCHLD, 0, 0, 0, 0) == 0) {
        mmap(NULL, 1 << 20, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        usleep((useconds_t)(work_ns / 1000));
        _exit(0);
    }
    wait(NULL);
}

static void work(void)
{
    int64_t end_ns = now_ns(CLOCK_THREAD_CPUTIME_ID) + work_ns;
    while (now_ns(CLOCK_THREAD_CPUTIME_ID) < end_ns)
        for (volatile int step = 0; step < 5000; step++) {
        }
}

static void spawn(void)
{
    if (vfork() == 0) {
        work();
        _exit(0);
    }
    wait(NULL);
}

static void (*handle)(void) = work;

static void *serve(void *unused)
{
    for (;;) {
        int64_t due_ns = now_ns(CLOCK_REALTIME) + 10000000;
        clock_nanosleep(CLOCK_REALTIME, TIMER_ABSTIME, &(struct timespec){due_ns / 1000000000, due_ns % 1000000000}, NULL);
        handle();

        int64_t end_ns = now_ns(CLOCK_REALTIME);
        if (end_ns - due_ns > 8000000)
            dprintf(1, "%lld slow request took=%lldus\n", (long long)(end_ns / 1000), (long long)((end_ns - due_ns) / 1000));
    }
    return unused;
}

static void *rest(void *unused)
{
    for (;;)
        pause();
    return unused;
}

int main(int argc, char **argv)
{
    if (argc < 4)
        return 2;
    work_ns = 1000LL * atoi(argv[3]);
    if (argc > 4)
        handle = strcmp(argv[4], "block") ? spawn : block;

    int workers = atoi(argv[1]);
    for (int left = workers + atoi(argv[2]); left > 1; left--) {
        pthread_t thread;
        if (pthread_create(&thread, NULL, left > workers ? rest : serve, NULL))
            return 1;
    }
    serve(NULL);
}
