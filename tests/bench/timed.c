/* timed FILE COMMAND...: writes the command's wall and CPU seconds, and the peak memory of its
 * largest process in bytes, to FILE as JSON. */
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"

int main(int argc, char **argv)
{
    if (argc < 3)
        return 2;
    uint64_t start = clock_now_ns();
    pid_t pid = fork();
    if (pid == 0) {
        execvp(argv[2], argv + 2);
        _exit(127);
    }
    int status;
    struct rusage usage;
    if (wait4(pid, &status, 0, &usage) < 0)
        return 1;
    uint64_t wall = clock_now_ns() - start;
    uint64_t cpu = timeval_ns(usage.ru_utime) + timeval_ns(usage.ru_stime);
    FILE *out = fopen(argv[1], "w");
    if (!out)
        return 1;
    fprintf(out, "{\"wall\": %.6f, \"cpu\": %.6f, \"peak\": %ld}\n", (double)wall / NS_PER_S,
            (double)cpu / NS_PER_S, usage.ru_maxrss * 1024);
    return fclose(out) != 0 || status != 0;
}
