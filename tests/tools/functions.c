/* Functions for `--call`, well and badly behaved. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

int empty(void) { return 0; }
int get_pid(void) { return syscall(SYS_getpid) <= 0; }
int chatter(void) { return write(STDOUT_FILENO, "{\"", 2) != 2 || usleep(10); }
int crash(void) { return raise(SIGSEGV); }
int leave(void) { exit(0); }

int hang(void)
{
    for (;;)
        pause();
}

/* It fails only once, in the middle of a batch. */
int fail_once(void)
{
    static int calls;
    return ++calls == 4321 ? 7 : 0;
}

static int is_set_up, is_prepared;

static int log_word(const char *word)
{
    FILE *log = fopen("hooks.log", "a");
    return !log || fprintf(log, "%s\n", word) < 0 || fclose(log);
}

int hooked_setup(void) { return is_set_up++ || log_word("setup"); }
int hooked_prepare(void) { return !is_set_up || is_prepared++; }
int hooked(void) { return is_prepared-- != 1 || usleep(10); }
int hooked_teardown(void) { return log_word("teardown"); }

/* Its child holds every descriptor open, long after the crash. */
int fork_and_crash(void) { return fork() ? crash() : hang(); }
