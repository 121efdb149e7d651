/* A command whose work is known.
 *
 *   work spin MILLIONS      a chain of so many multiplications, or $WORK_PERCENT per cent of that
 *   work uneven PERCENT     a sleep of 60 ms in so many of its runs, at random, and of 1 ms in the others
 *   work hold MEBIBYTES     writes to so much memory
 *   work map MEBIBYTES      has so much memory mapped in bulk
 *   work count              1,000 system calls in each of itself, a thread and three children, and 2,000 page faults
 */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/wait.h>
#include <unistd.h>

static void *make_calls(void *unused)
{
    for (int i = 0; i < 1000; i++)
        getppid();
    return unused;
}

static int count(void)
{
    for (int i = 0; i < 3; i++) {
        if (fork() == 0)
            _exit(make_calls(NULL) != NULL);
        wait(NULL);
    }

    pthread_t thread;
    if (pthread_create(&thread, NULL, make_calls, NULL) || pthread_join(thread, NULL))
        return 1;
    make_calls(NULL);

    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    volatile char *memory = mmap(NULL, 2000 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise((void *)memory, 2000 * page, MADV_NOHUGEPAGE);
    for (size_t i = 0; i < 2000; i++)
        memory[i * page] = 1;
    return 0;
}

static int sleep_unevenly(unsigned percent)
{
    unsigned draw;
    return getrandom(&draw, sizeof draw, 0) < 0 || usleep(draw % 100 < percent ? 60000 : 1000);
}

static int take_memory(size_t bytes, int in_bulk)
{
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | (in_bulk ? MAP_POPULATE : 0);
    volatile char *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, flags, -1, 0);
    for (size_t i = 0; i < bytes; i += 4096)
        memory[i] = 1;
    return 0;
}

int main(int argc, char **argv)
{
    if (argc == 2 && !strcmp(argv[1], "count"))
        return count();
    if (argc != 3)
        return 2;
    if (!strcmp(argv[1], "uneven"))
        return sleep_unevenly((unsigned)atoi(argv[2]));
    if (!strcmp(argv[1], "hold") || !strcmp(argv[1], "map"))
        return take_memory((size_t)atoi(argv[2]) << 20, !strcmp(argv[1], "map"));

    const char *percent = getenv("WORK_PERCENT");
    unsigned long value = 3;
    for (long left = (long)(atof(argv[2]) * 1e4 * (percent ? atof(percent) : 100)); left > 0; left--)
        value = value * value + 1;
    return value == 7;
}
