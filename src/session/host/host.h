/* A host answers what the records do not say: files, kernel symbols, and threads that existed
 * before. The live host asks this machine. A recording's host goes by build ids and a sysroot.
 *
 * The pipeline's thread makes every call, except where one says otherwise. */
#pragma once

#include <sys/types.h>
#include <sys/uio.h>

#include "pmu/sampling/record.h"
#include "session/host/endpoints.h"
#include "session/host/image.h"
#include "unwind/arch/registers.h"
#include "unwind/symbols/symbolizer.h"

enum run_state {
    RUN_ON_CPU,
    RUN_READY, /* on a CPU, or waiting for one */
    RUN_BLOCKED,
};

enum exit_state {
    EXIT_READY, /* it runs, or waits for a CPU */
    EXIT_BLOCKED,
    EXIT_OVER, /* or it is not exiting at all */
};

struct host_thread {
    char name[64];
    enum run_state state;
};

/* What decides whether a file that a runtime left behind is this process's. */
struct host_process {
    long long inner_pid; /* in its own pid namespace */
    long long owner;
    time_t born;        /* Unix time, a little early */
    int64_t clock_lead; /* ns by which its time namespace puts its clock ahead of the source's */
};

/* A blocked thread, as far as it can be seen without stopping it. */
struct thread_look {
    char state; /* the letter of /proc/TID/stat */
    bool has_registers;
    struct registers registers;
    long system_call;                 /* or -1 */
    uint64_t place;                   /* a hash of the call, its first argument, sp and pc; or 0 */
    uint64_t arguments[6];            /* of the call */
    const char *kernel_functions[64]; /* innermost first; they lead into `text` */
    size_t kernel_depth;
    char text[4096];
};

/* Tells the host which thread is meant, so that it may keep that thread's files open. */
struct thread_handle {
    pid_t tid;
    uint32_t slot;     /* small, and different for threads that live at once */
    uint32_t identity; /* different for two threads that have had the same tid */
};

typedef int mapping_visitor(void *context, const struct record_mapping *mapping);

struct host;

/* What only a machine on which the target still runs can do. */
struct host_threads {
    /* Leaves `thread` alone if it has ended. */
    void (*describe)(pid_t tid, struct host_thread *thread);
    int (*each_mapping)(pid_t tid, mapping_visitor *visit, void *context);
    /* False unless the thread is blocked. */
    bool (*look)(struct host *host, struct thread_handle thread, bool with_kernel_stack,
                 struct thread_look *look);
    /* How much the thread has had read from storage so far; false if that is not known. */
    bool (*bytes_fetched)(struct host *host, struct thread_handle thread, uint64_t *bytes);
    /* Returns how many bytes there were. */
    size_t (*read_memory)(pid_t tid, uint64_t address, size_t size, void *bytes);
    /* Stops a running thread and returns whether it did. Fails if that is not permitted. */
    int (*hold)(struct host *host, pid_t tid, struct registers *registers);
    /* Lets held threads go on. One that was slow to stop needs a later call, or `waits`. */
    void (*release)(struct host *host, bool waits);
    /* Reads several pieces of memory into `bytes`, one after the other. Returns how many bytes
     * there were, or -errno without a message. Any thread may call this and read_memory. */
    ssize_t (*read_pieces)(pid_t tid, const struct iovec *pieces, size_t count, void *bytes);
    bool (*has_ended)(pid_t tid);
    /* Also gives the ns of CPU time that the process has used in its life, unless it is gone. */
    enum exit_state (*poll_exit)(pid_t pid, uint64_t *cpu_time);
    /* As endpoints_read. */
    int (*list_endpoints)(const struct id_list *pids, uint64_t deadline, struct endpoints *list);
    /* Gives just the `place` of a look. */
    uint64_t (*glance)(pid_t tid);
};

struct host {
    const struct isa *isa;              /* NULL if no walker knows the machine */
    const struct host_threads *threads; /* NULL for a recording */

    /* Opens the very file that was mapped, or fails with the reason and a remedy. */
    int (*open_image)(struct host *host, const char *path, const struct record_mapping *mapping,
                      struct image *image);
    /* Any thread may call this. */
    int (*open_kernel_symbols)(const struct host *host, struct symbolizer **symbolizer);
    /* Returns an O_PATH descriptor of a path as the process saw it, or -1. */
    int (*open_path)(struct host *host, pid_t pid, const char *path);
    /* `began` is the time of the process's first record, or 0 if it existed before. Any thread may
     * call this. */
    struct host_process (*describe_process)(struct host *host, pid_t pid, uint64_t began);
    void (*destroy)(struct host *host);
};

static inline void host_destroy(struct host *host)
{
    if (host)
        host->destroy(host);
}
