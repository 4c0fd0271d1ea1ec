/* What a source tells the pipeline: one of the kernel's records, decoded. Nothing here depends on
 * how it was laid out or where it came from. Pointers lead into the source's own buffer. */
#pragma once

#include "base/error.h"

enum record_kind {
    RECORD_OTHER, /* of no use to the pipeline */
    RECORD_SAMPLE,
    RECORD_SWITCH,
    RECORD_WAKEUP,
    RECORD_MAPPING,
    RECORD_NAME,
    RECORD_FORK,
    RECORD_EXIT,
    RECORD_THROTTLE,
    RECORD_UNTHROTTLE,
    RECORD_LOST,
};

enum sample_mode {
    MODE_USER,
    MODE_KERNEL,
    MODE_GUEST, /* or a hypervisor: its addresses mean nothing on this machine */
};

enum register_width {
    REGISTERS_NONE,
    REGISTERS_32,
    REGISTERS_64,
};

struct record_sample {
    uint64_t ip;
    uint64_t period;
    enum sample_mode mode;
    /* What the event asked for, whether or not this sample has any of it. */
    bool has_call_graph, has_stack_copy;
    bool precedes_wait; /* it was taken as the thread left its CPU */
    /* The kernel's own walk, leaf first. */
    const uint64_t *kernel_chain, *user_chain;
    size_t kernel_depth, user_depth;
    const uint8_t *raw; /* a tracepoint's fields */
    size_t raw_size;
    enum register_width width; /* of the user registers */
    uint64_t register_mask;
    const uint64_t *registers; /* one for each bit of the mask, or NULL */
    const uint8_t *stack;
    size_t stack_size; /* the valid bytes */
    bool stack_is_full;
};

enum switch_kind {
    SWITCH_IN,
    SWITCH_PREEMPTED,
    SWITCH_BLOCKED,
};

/* What the CPU was doing when it woke a thread. In an interrupt, the thread that was running has
 * nothing to do with it. A soft interrupt may be that thread's own packet on the loopback device.
 */
enum wakeup_context {
    WAKEUP_IN_THREAD,
    WAKEUP_IN_SOFTIRQ,
    WAKEUP_IN_HARDIRQ,
};

struct record_wakeup {
    uint32_t tid; /* of the thread that was woken */
    enum wakeup_context context;
};

enum {
    BUILD_ID_MAX_BYTES = 20
};

/* Executable memory. */
struct record_mapping {
    uint32_t pid;
    uint64_t start, length, file_offset;
    /* The file is known by build id, by device and inode, or in an old recording by neither. */
    char build_id[2 * BUILD_ID_MAX_BYTES + 1];
    uint64_t device, inode, generation;
    const char *path;
};

/* Of a fork or an exit. */
struct record_task {
    uint32_t pid, parent_pid, tid, parent_tid;
};

struct record_name {
    uint32_t pid, tid;
    const char *name;
    bool is_exec;
    bool existed; /* no rename: it announces a thread from before the recording */
};

enum loss_kind {
    LOSS_SAMPLES,
    LOSS_SWITCHES,
    LOSS_TASKS, /* forks, exits, names and mappings */
    LOSS_OTHER,
    LOSS_KINDS,
};

struct record_loss {
    enum loss_kind kind;
    uint64_t count;
};

enum {
    RECORD_NO_CPU = UINT16_MAX,
    RECORD_NO_EVENT = UINT16_MAX + 1,
};

/* The ids of a thread that has exited so far that it has none, or of one that is not known. */
#define RECORD_NO_THREAD UINT32_MAX

struct record {
    enum record_kind kind;
    uint64_t time;     /* ns, on the source's clock */
    uint32_t pid, tid; /* of the thread that was running; 0 for an idle CPU */
    uint16_t cpu;
    uint32_t event; /* a sample's event in the profile, or RECORD_NO_EVENT */
    union {
        struct record_sample sample;
        enum switch_kind switched;
        struct record_wakeup wakeup;
        struct record_mapping mapping;
        struct record_name name;
        struct record_task task;
        uint64_t throttled; /* tells the instances of an event apart */
        struct record_loss loss;
    };
};
