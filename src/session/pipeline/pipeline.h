/* Turns records from any source into a profile: each goes through the walk and the commit, in time
 * order, and new frames are named meanwhile. This header is all that most of its users need.
 *
 *     pipeline_create
 *     pipeline_take     for the records that describe what existed before, if there are any
 *     pipeline_start
 *     pipeline_take, pipeline_step, pipeline_checkpoint
 *     pipeline_stop
 *     pipeline_await_names
 *     pipeline_finish   after which the profile is complete
 *
 * One thread at a time. Times are on the source's clock, which for a live host is clock_now_ns. */
#pragma once

#include "model/stack_table.h"
#include "session/host/host.h"
#include "session/pipeline/task.h"
#include "unwind/walk.h"

/* Who else wants to know. Any function may be NULL. */
struct pipeline_consumer {
    /* Sees each record first, and returns whether the pipeline should take it. */
    int (*admit)(void *context, const struct record *record);
    /* Gets the samples instead of the profile, with `event` as the source set it. */
    int (*take_sample)(void *context, const struct task *task, const struct record *record);
    int (*process_began)(void *context, pid_t pid);
    int (*task_ending)(void *context, const struct task *task, uint64_t time);
    void *context;
};

struct pipeline_options {
    walk_function *walker; /* for stack copies; NULL for leaves alone */
    size_t max_chain;      /* frames that the kernel walks at most */
    bool no_kernel;        /* leaves kernel frames out of stacks that have user frames */
    bool deep;             /* see deep.h; needs a live host */
    bool no_runtimes;      /* native frames only, and names from map and jitdump files */
    bool is_own_process;   /* the target is the process that runs the pipeline */
    bool follows_exits;    /* see exits.h; for events on tasks, and needs a live host */
    size_t first_workers;  /* started at once, whatever the load and the CPUs; for tests */
    bool is_sliced; /* see pipeline_slices.h; the profile gets no notes on the run as a whole */
    struct symbolizer_options symbols;
    struct pipeline_consumer consumer;
};

/* How a source that sends switches samples. */
struct wait_options {
    bool has_wait_stacks;     /* it sends samples with `precedes_wait` */
    bool seeks_wakers;        /* false for a recording, which cannot show what a thread waits on */
    bool has_wakeups;         /* it sends RECORD_WAKEUP while it sends those samples */
    bool sees_kernel;         /* the profile's time event does */
    uint64_t interval;        /* ns between that event's samples if it is a clock, or else 0 */
    uint64_t longest_pooled;  /* ns; a longer wait always has its own row. 0 for the usual limit */
    uint64_t frugal_interval; /* see struct recorder_options */
    uint64_t
        start_margin; /* for this long after they start, a new thread's switches may be missed */
};

/* How to name frames when memory is short. A zeroed one saves nothing. */
struct memory_saving {
    /* Returns the bytes that are left, on any thread. DWARF is not read unless it is likely to fit.
     */
    uint64_t (*room)(void);
    bool delays_names;  /* until they are awaited, or their file is to be closed */
    bool drops_symbols; /* whenever no lookup needs them */
};

struct pipeline;

/* Borrows the profile, the host and what `options` points to. The caller adds the events. */
int pipeline_create(struct profile *profile, struct host *host,
                    const struct pipeline_options *options, struct pipeline **pipeline);
void pipeline_destroy(struct pipeline *pipeline);
DEFINE_CLEANUP(pipeline)

/* Has the raw data of an event's samples decoded. `format` is the tracepoint's "format" file. */
int pipeline_add_fields(struct pipeline *pipeline, uint32_t event, const char *format);

/* The run begins at `origin`. `waits` is NULL unless switches come from now on. */
int pipeline_start(struct pipeline *pipeline, uint64_t origin, const struct wait_options *waits);
int pipeline_take(struct pipeline *pipeline, const struct record *record);

/* A source that wants its samples walked on several cores sends all its records through a queue,
 * which hands them back in the same order. */
struct record_taker {
    /* Calls pipeline_take as often as it likes, but for no other sample than this one. It may
     * change the record, except for the sample's mode, registers, chains and stack. */
    int (*take)(void *context, struct record *record);
    void *context;
};

enum {
    PIPELINE_QUEUE_LENGTH = 512 /* fewer records than this are ever left waiting */
};

/* The record, and what it points to, must stay as it is until it is handed back. That is at once,
 * until the load has made the pipeline start workers. After a failure, none is left waiting. */
int pipeline_queue(struct pipeline *pipeline, const struct record_taker *taker,
                   struct record *record);
/* Hands back all the rest, after which no walk is under way. While records wait, only the taker may
 * call the other functions, and not pipeline_take_stacks. */
int pipeline_flush(struct pipeline *pipeline, const struct record_taker *taker);

/* Work of the source's own that may as well be left undone, such as paging in its input. */
struct errand {
    void (*run)(void *context);
    void *context; /* must last as long as the pipeline */
};

/* Returns whether a worker will run it. Each errand has ended before the next is accepted. */
bool pipeline_offer_errand(struct pipeline *pipeline, struct errand errand);

/* With a live host, call it after each batch of records: it looks at blocked threads. Lowers `next`
 * to when it wants the next call. */
int pipeline_step(struct pipeline *pipeline, uint64_t now, uint64_t *next);
/* With a live host: if records of tasks were lost, asks the host which threads have ended and what
 * is mapped. Steps do that from time to time. */
int pipeline_recover(struct pipeline *pipeline, uint64_t now);
/* Brings the profile's waits and its facts on time and losses up to `time`. All records up to
 * `settled` must have been taken. */
int pipeline_checkpoint(struct pipeline *pipeline, uint64_t settled, uint64_t time);

/* For a live source: see runtimes/captures.h. It says from when it makes captures, or UINT64_MAX
 * once it has stopped. Any thread may call pipeline_capture. */
bool pipeline_wants_captures(const struct pipeline *pipeline);
void pipeline_expect_captures(struct pipeline *pipeline, uint64_t from);
void pipeline_capture(struct pipeline *pipeline, const struct record *record, float stands_for);

/* As waits_last_wanted_sample. */
uint64_t pipeline_last_wanted_sample(const struct pipeline *pipeline);

/* The time between these two is left out of the run. No samples or switches may come in it. */
int pipeline_pause(struct pipeline *pipeline, uint64_t time);
int pipeline_resume(struct pipeline *pipeline, uint64_t time);

/* Ends every thread at `time`, or at the pause. */
int pipeline_stop(struct pipeline *pipeline, uint64_t time);
/* Waits up to `timeout` ns for names, and returns how many addresses are still to do. Also closes
 * the files that are no longer needed, so a live source's user calls it regularly. */
int pipeline_await_names(struct pipeline *pipeline, uint64_t timeout);
/* Takes effect at once, and holds until the next call. */
int pipeline_save_memory(struct pipeline *pipeline, struct memory_saving saving);
/* Addresses that are still to do stay unnamed. */
int pipeline_finish(struct pipeline *pipeline);

/* For the profile before the end, once no name is outstanding. The first is a checkpoint that books
 * every thread's time. The second then does for a copy what pipeline_finish would do. */
int pipeline_catch_up(struct pipeline *pipeline, uint64_t settled, uint64_t time);
int pipeline_finish_copy(struct pipeline *pipeline, struct profile *copy);
/* Moves the profile's stacks into `table`, and puts back those that the pipeline still needs. */
int pipeline_take_stacks(struct pipeline *pipeline, struct stack_table *table);

/* For a consumer that takes samples: adds the user part of one's stack to the profile. */
int pipeline_add_stack(struct pipeline *pipeline, const struct task *task,
                       const struct record *record, struct call_path *path);
/* Whether every frame of the stack has had its chance of a name. */
bool pipeline_has_named(const struct pipeline *pipeline, uint32_t stack);

/* The latest thread with this id, which may have ended; or NULL. */
const struct task *pipeline_find_task(const struct pipeline *pipeline, uint32_t tid);
/* By task->index; NULL past the last one. */
const struct task *pipeline_task_at(const struct pipeline *pipeline, size_t index);
size_t pipeline_count_live_threads(const struct pipeline *pipeline);
/* NULL unless the thread lives. It is valid until the next record. */
const struct space *pipeline_address_space(const struct pipeline *pipeline, uint32_t tid);

struct pipeline_totals {
    uint64_t lost[LOSS_KINDS];
    size_t live_processes;
    uint64_t running_ns; /* of all threads, if there are switches */
    size_t workers;
    uint64_t
        walking_ns; /* of the calling thread: on walks that workers could make, or awaiting them */
};

struct pipeline_totals pipeline_totals(const struct pipeline *pipeline);
