/* The least that a watch could cost: one thread that sleeps, and reads the clock. It may have idle threads or processes beside it,
 * and prints a line once they are there.
 *
 * Usage: sleeper INTERVAL-US SECONDS [IDLE-THREADS [IDLE-PROCESSES]]
 */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

static void *rest(void *unused)
{
    pause();
    return unused;
}

int main(int argc, char **argv)
{
    if (argc < 3)
        return 2;

    for (int left = argc > 4 ? atoi(argv[4]) : 0; left > 0; left--) {
        pid_t child = fork();
        if (child < 0)
            return 1;
        if (child == 0) {
            prctl(PR_SET_PDEATHSIG, SIGKILL);
            return pause();
        }
    }

    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 1 << 17);
    for (int left = argc > 3 ? atoi(argv[3]) : 0; left > 0; left--) {
        pthread_t thread;
        if (pthread_create(&thread, &small, rest, NULL))
            return 1;
    }

    puts("ready");
    fflush(stdout);

    prctl(PR_SET_TIMERSLACK, 1UL);
    struct timespec interval = {0, 1000 * atol(argv[1])};
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    double end = (double)now.tv_sec + (double)now.tv_nsec / 1e9 + atof(argv[2]);
    while ((double)now.tv_sec + (double)now.tv_nsec / 1e9 < end) {
        nanosleep(&interval, NULL);
        clock_gettime(CLOCK_MONOTONIC, &now);
    }
    return 0;
}
