/* Looks at a blocked thread through /proc, which needs no right to sample the kernel. A wait for a
 * fast disk is over in tens of microseconds, so the files of the latest threads are kept open. */
#pragma once

#include "session/host/host.h"

enum {
    PROC_STAT,
    PROC_SYSCALL,
    PROC_WCHAN,
    PROC_STACK,
    PROC_IO,
    PROC_FILE_COUNT
};

struct thread_files {
    uint64_t identity; /* of the thread, with its tid; 0 for none */
    int fds[PROC_FILE_COUNT];
};

/* A zeroed one is ready. */
struct thread_inspector {
    struct thread_files recent[16];
};

/* As `look`, `bytes_fetched` and `glance` in host.h. */
bool thread_inspector_look(struct thread_inspector *inspector, struct thread_handle thread,
                           bool with_kernel_stack, struct thread_look *look);
bool thread_inspector_bytes_fetched(struct thread_inspector *inspector, struct thread_handle thread,
                                    uint64_t *bytes);
uint64_t thread_inspector_glance(pid_t tid);
void thread_inspector_deinit(struct thread_inspector *inspector);
