/* A command whose work is known.
 *
 *   work spin MILLIONS      a chain of so many multiplications, or $WORK_PERCENT per cent of that
 *   work count              1,000 system calls in each of itself, a thread and three children, and 2,000 page faults
 */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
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

int main(int argc, char **argv)
{
    if (argc == 2 && !strcmp(argv[1], "count"))
        return count();
    if (argc != 3)
        return 2;

    const char *percent = getenv("WORK_PERCENT");
    unsigned long value = 3;
    for (long left = (long)(atof(argv[2]) * 1e4 * (percent ? atof(percent) : 100)); left > 0; left--)
        value = value * value + 1;
    return value == 7;
}
