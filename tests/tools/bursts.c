/* Stalls to be found: it burns 20 ms, or BURST-MS, at irregular times, and prints when each burst began and how long it took.
 *
 * Usage: bursts COUNT [FIRST-PAUSE-MS [BURST-MS [fifo]]]
 * With fifo it is a real-time task, which is only for a guest.
 */
#include <sched.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static int64_t now_ns(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return (int64_t)time.tv_sec * 1000000000 + time.tv_nsec;
}

int main(int argc, char **argv)
{
    if (argc < 2)
        return 2;
    if (argc > 4 && sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){.sched_priority = 50}))
        return 1;
    srand((unsigned)getpid());
    useconds_t pause_us = argc > 2 ? 1000u * (unsigned)atoi(argv[2]) : 0;
    int64_t burst_ns = 1000000LL * (argc > 3 ? atoi(argv[3]) : 20);

    for (int left = atoi(argv[1]); left > 0; left--) {
        if (pause_us)
            usleep(pause_us);
        int64_t start_ns = now_ns(CLOCK_REALTIME);
        int64_t end_ns = start_ns;
        while (end_ns - start_ns < burst_ns)
            end_ns = now_ns(CLOCK_REALTIME);

        printf("%lld %lld\n", (long long)start_ns, (long long)(end_ns - start_ns));
        pause_us = 100000u + (unsigned)rand() % 400000u;
    }
    return 0;
}
