/* The profile: append-only tables joined by 32-bit ids. Not thread-safe.
 *
 * Fields named in the comments as strings are ids for profile_text(). Row 0 of strings, modules,
 * frames and stacks means "none". Enum values are stored in .ptk files: never renumber them.
 * Functions that add a row return its id. */
#pragma once

#include "base/clock.h"
#include "base/interner.h"

/* Limits for every reader, above anything real. */
enum {
    PROFILE_MAX_DEPTH = 100000,    /* frames in a stack */
    PROFILE_MAX_NAME = 1 << 20,    /* bytes in a string */
    PROFILE_MAX_EVENTS = 1 << 16,  /* what sample.event can hold */
    PROFILE_MAX_NUMBERS = 64,      /* numeric fields of an event */
    PROFILE_MAX_DETAILS = 1 << 16, /* bytes for a sample */
    NO_CPU = UINT16_MAX,
};

enum module_kind {
    MODULE_USER = 0,
    MODULE_KERNEL = 1,
    MODULE_JIT = 2,
    MODULE_MARKER = 3, /* frames that stand for no code, such as "[no stack]" */
};

struct profile_module {
    uint32_t path;     /* string: the file as the target saw it, or a name such as "[vdso]" */
    uint32_t build_id; /* string: lower-case hex, or none */
    uint32_t kind;     /* enum module_kind */
};

/* A thread while it has one name. A rename or an exec adds another row with the same `first`. */
struct profile_thread {
    uint32_t pid, tid; /* 0 when an imported file does not say */
    uint32_t name;     /* string; if none, call paths have no frame for the thread */
    uint32_t first;    /* the thread's first row, which distinguishes threads that reuse an id */
    /* In a first row: the thread that created it, or the row itself if that was not seen. It means
     * something only with FACT_WAKEUPS. */
    uint32_t creator;
};

/* A process's command line, with its arguments joined by blanks. Its last row counts. */
struct profile_command {
    uint32_t thread; /* a row of its main thread */
    uint32_t text;   /* string, or none if the line is no longer known, as after an exec */
};

enum unit {
    UNIT_COUNT = 0, /* occurrences of the event */
    UNIT_MICROSECONDS = 1,
    UNIT_SAMPLES = 2,
    UNIT_NANOSECONDS = 3, /* imported clock events */
    UNIT_BYTES = 4,
    UNIT_UNKNOWN = 5, /* imported weights that name no unit */
};

enum event_role {
    EVENT_SAMPLED = 0, /* taken while a thread ran */
    /* Time that a thread spent off the CPU. Rows of this event with STATE_RUNNING and a count of
     * zero hold time on the CPU that no sample covers. */
    EVENT_WAIT = 1,
};

struct profile_event {
    uint32_t name;      /* string */
    uint32_t unit;      /* enum unit, of its samples' weights */
    uint32_t role;      /* enum event_role */
    uint64_t frequency; /* samples a second, or 0 */
    uint64_t period;    /* events a sample, or 0 */
};

enum field_kind {
    FIELD_UNSIGNED = 0,
    FIELD_SIGNED = 1,
    FIELD_OTHER = 2, /* a text, an address or an array: only in the text of a sample's details */
};

/* A field of a tracepoint. A sample's details hold the numeric ones in the order of their rows. */
struct profile_field {
    uint32_t event;
    uint32_t name; /* string */
    uint32_t kind; /* enum field_kind */
    uint32_t unit; /* enum unit */
};

/* A code address. For a caller it is the return address minus one, which lies inside the call
 * instruction. */
struct profile_frame {
    uint64_t address; /* as in the module's ELF file; absolute for JIT code */
    uint32_t module;
    uint32_t first_symbol, symbol_count; /* its rows in `symbols`; none while it has no name */
};

/* One function at a frame. A frame's rows are adjacent: the real function first, then each one
 * inlined into the one before. A later chain for the same frame replaces an earlier one. */
struct profile_symbol {
    uint32_t frame;
    uint32_t depth;      /* 0 starts a chain */
    uint32_t function;   /* string */
    uint32_t file;       /* string, or none */
    uint32_t line;       /* where this function is executing, or 0 */
    uint32_t start_line; /* where it is defined, or 0 */
};

/* A node of the prefix tree of call paths. `parent` is below the node's own id. */
struct profile_stack {
    uint32_t parent, frame;
};

/* Why the walk up a stack stopped. */
enum stack_end {
    END_WHOLE = 0,       /* at the thread's outermost frame */
    END_KERNEL_ONLY = 1, /* whole: a kernel thread, or a process inside exec or exit */
    END_NOT_WALKED = 2,  /* no walk was asked for, or none was taken for this wait */
    END_NOT_KNOWN = 3,   /* an imported file does not say */
    /* The rest are truncated. */
    END_COPY_FULL = 4,     /* the stack is deeper than the copy */
    END_UNREADABLE = 5,    /* the stack could not be read: paged out, or another stack */
    END_NO_RULE = 6,       /* code with neither unwind tables nor a frame pointer */
    END_BAD_CALLER = 7,    /* a return address outside all executable mappings */
    END_TOO_DEEP = 8,      /* more frames than the walker or the kernel takes */
    END_FRAME_POINTER = 9, /* --call-graph fp: the chain broke */
    END_JIT = 10,          /* JIT code without a frame pointer */
    END_FOREIGN_ABI = 11,  /* a 32-bit process */
    END_NO_FILE = 12,      /* the module's file could not be read */
    END_NO_REGISTER = 13,  /* a rule needs a register that was not captured */
    END_CUT = 14,          /* an imported file says so and gives no reason */
    END_COUNT,
};

static inline bool stack_end_is_truncated(enum stack_end end)
{
    return end >= END_COPY_FULL;
}

enum thread_state {
    STATE_RUNNING = 0,
    STATE_WAIT_DISK = 1,
    STATE_WAIT_OTHER = 2, /* sleep, lock, pipe, network */
    STATE_WAIT_UNKNOWN = 3,
    STATE_RUNQUEUE = 4, /* ready, and waiting for a CPU */
    STATE_COUNT,
};

/* How a wait ended. From WAKE_TRACED on, the wait has a waker. */
enum wake {
    WAKE_UNKNOWN = 0,
    WAKE_NOT_YET = 1, /* the wait goes on in the thread's next row, or past the run's end */
    WAKE_TIMER = 2,   /* its time ran out, or a device interrupted */
    WAKE_OUTSIDE = 3, /* by a thread that is not the target's, or by the network */
    WAKE_TIMER_OR_OUTSIDE = 4,
    WAKE_TRACED = 5,   /* the kernel reported the waker */
    WAKE_INFERRED = 6, /* from what the thread waited on, and which threads ran then */
    WAKE_COUNT,
};

enum wait_flag {
    WAIT_FOR_REQUEST = 1, /* on a socket that listens or was accepted, or a poll beside one */
    WAIT_FOR_REPLY = 2,   /* on a connection that the target made */
    WAIT_FOR_EXIT = 4,    /* the waker's exit ended it */
    /* `waker` counts only if the stack shows a wait for a lock or, with WAIT_FOR_EXIT, one that an
     * exit can end. */
    WAIT_HAS_SUSPECT = 8,
    WAIT_FLAGS_LIMIT = 16,
};

struct profile_sample {
    uint64_t time;   /* ns since the run began; a wait's start */
    uint64_t weight; /* in the event's unit */
    /* For a wait: the microseconds in which every thread was blocked, if this wait's end was what
     * let the program run again. */
    uint64_t stalled;
    uint32_t thread, stack;
    uint32_t count;   /* samples that this row stands for: 1 unless rows were summed */
    uint32_t details; /* for model/fields.h, or 0 */
    uint16_t event;
    uint16_t cpu;  /* or NO_CPU */
    uint8_t end;   /* enum stack_end */
    uint8_t state; /* enum thread_state */

    /* The rest is for waits, and zero without FACT_WAKEUPS. */
    uint8_t wake;       /* enum wake */
    uint8_t wait_flags; /* enum wait_flag */
    uint32_t waker;     /* a thread */
    /* A row may stand for `pooled` short waits that lie within `span` microseconds from its time.
     * Its waker is then that of one of them, chosen fairly. Both are 0 for a single wait. */
    uint32_t pooled, span;
};

/* Samples can be summed if they have the same thread, stack and tag. */
static inline uint32_t sample_tag(const struct profile_sample *sample)
{
    return (uint32_t)sample->event << 16 | sample->wait_flags << 12 | sample->end << 8 |
           sample->wake << 4 | sample->state;
}

/* Whether `waker` means anything. */
static inline bool sample_names_waker(const struct profile_sample *sample)
{
    return sample->wake >= WAKE_TRACED || sample->wait_flags & (WAIT_HAS_SUSPECT | WAIT_FOR_EXIT);
}

/* Returns when a wait ended, in ns. Saturates, because a damaged file may give a length that
 * overflows. */
static inline uint64_t sample_wait_end(const struct profile_sample *wait)
{
    bool fits = wait->weight <= (UINT64_MAX - wait->time) / NS_PER_US;
    return fits ? wait->time + wait->weight * NS_PER_US : UINT64_MAX;
}

/* The same, but for pooled waits the end of the span in which they lie. */
static inline uint64_t sample_span_end(const struct profile_sample *wait)
{
    uint64_t span = MIN((uint64_t)wait->span * NS_PER_US, UINT64_MAX - wait->time);
    return wait->span ? wait->time + span : sample_wait_end(wait);
}

/* How much time one thread spent in each state, in ns, while it had one name. */
struct profile_life {
    uint32_t thread;
    uint64_t start, end;
    uint64_t in_state[STATE_COUNT];
    uint64_t kernel; /* the part of STATE_RUNNING that was spent in the kernel */
};

/* A wait or a call that met the condition of a --trigger. Times are in ns. */
struct profile_trigger {
    uint64_t start, end;
    uint32_t tid;
    uint32_t condition; /* string, such as "lock > 50ms" */
    uint32_t flags;     /* enum trigger_flag */
};

enum trigger_flag {
    TRIGGER_BEGAN_EARLIER = 1, /* than the profile, so `start` is not its true start */
    TRIGGER_GOES_ON = 2,       /* past the profile's end */
    TRIGGER_WAS_WRITTEN = 4,   /* an earlier snapshot has it too */
};

/* A named value that describes the run; model/facts.h lists the names. If several rows have the
 * same name and subject, the last one counts. A value that was not measured has no row. */
struct profile_fact {
    uint32_t name, subject; /* strings; the subject may be none */
    uint32_t text;          /* string, or none if the fact is a number */
    uint64_t number;
};

/* The value at one moment of something that changes over the run. */
struct profile_reading {
    uint64_t time;
    uint32_t name, subject; /* strings */
    uint64_t value;
};

enum notice_kind {
    NOTICE_RUN = 0,   /* how the recording fell short of what was asked; part of the summary */
    NOTICE_INPUT = 1, /* what a reader could not use; a warning from every command */
};

struct profile_notice {
    uint32_t kind;            /* enum notice_kind */
    uint32_t message, remedy; /* strings; the remedy may be none */
};

/* Each table, and each field of its rows, has a line in profile_tables.c. */
struct profile {
    struct interner strings;
    VEC(struct profile_module) modules;
    VEC(struct profile_thread) threads;
    VEC(struct profile_command) commands; /* only with --args */
    VEC(struct profile_event) events;
    VEC(struct profile_field) fields;
    VEC(struct profile_frame) frames;
    VEC(struct profile_symbol) symbols;
    VEC(struct profile_stack) stacks;
    VEC(struct profile_sample) samples; /* close to time order, but not exactly in it */
    VEC(struct profile_life) lives;
    VEC(struct profile_trigger) triggers; /* only in a snapshot */
    VEC(struct profile_fact) facts;
    VEC(struct profile_reading) readings;
    VEC(struct profile_notice) notices;
    VEC(char) details; /* of the samples, in their order */
    bool untimed;      /* the samples are sums, and their times mean nothing */

    /* Indexes for the functions below. Rows pushed directly are not in them. */
    struct map module_index, frame_index, stack_index, sum_index;
    size_t summed;       /* leading samples that are in sum_index */
    size_t details_kept; /* leading bytes of `details` that belong to those samples */
};

int profile_create(struct profile **profile);
void profile_destroy(struct profile *profile);
DEFINE_CLEANUP(profile)

static inline const char *profile_text(const struct profile *profile, uint32_t string)
{
    return interner_text(&profile->strings, string);
}

/* The innermost frame of a stack. */
static inline const struct profile_frame *profile_stack_frame(const struct profile *profile,
                                                              uint32_t stack)
{
    return &profile->frames.items[profile->stacks.items[stack].frame];
}

/* Depth 0 is the real function, and each greater one is inlined into the one before. */
static inline const struct profile_symbol *profile_frame_symbol(const struct profile *profile,
                                                                const struct profile_frame *frame,
                                                                uint32_t depth)
{
    return &profile->symbols.items[frame->first_symbol + depth];
}

static inline const char *profile_module_path(const struct profile *profile, uint32_t module)
{
    return profile_text(profile, profile->modules.items[module].path);
}

static inline const char *profile_event_name(const struct profile *profile, uint32_t event)
{
    return profile_text(profile, profile->events.items[event].name);
}

/* These return the existing row if there is one. A NULL string becomes row 0. */
int profile_add_string(struct profile *profile, const char *text);
int profile_add_module(struct profile *profile, const char *path, const char *build_id,
                       enum module_kind kind);
int profile_add_frame(struct profile *profile, uint32_t module, uint64_t address);
int profile_add_stack(struct profile *profile, uint32_t parent, uint32_t frame);
/* A frame that has a name and no address, as in an imported file. */
int profile_add_named_frame(struct profile *profile, uint32_t module, uint32_t function);
/* The first frame of a wait that has no stack, and the last of one that has another wait's. */
#define NO_STACK "[no stack]"
#define INFERRED "[inferred]"
/* Whole stacks: time on the CPU that no sample covers, and a wait whose waker was not found. */
#define NOT_SAMPLED "[not sampled]"
#define UNKNOWN_WAKER "[unknown waker]"

/* Whether the stack's last frame is that marker. */
bool profile_stack_ends_in(const struct profile *profile, uint32_t stack, const char *marker);
/* Adds a frame that is a label and not code, such as "[no stack]". */
int profile_add_marker(struct profile *profile, const char *name);

/* Starts a frame's chain (depth 0), or continues the chain that was added last. */
int profile_add_symbol(struct profile *profile, struct profile_symbol symbol);
/* Does the same for a row that was put into `symbols` directly. */
void profile_link_symbol(struct profile *profile, uint32_t id);
/* `earlier` is a row of the same thread under its previous name, or -1. */
int profile_add_thread(struct profile *profile, uint32_t pid, uint32_t tid, const char *name,
                       int earlier);
int profile_add_event(struct profile *profile, const char *name, enum unit unit,
                      enum event_role role);
int profile_add_notice(struct profile *profile, enum notice_kind kind, const char *message,
                       const char *remedy);

/* Replaces samples that differ only in time and CPU by their sum, so that memory grows with the
 * number of distinct stacks and not with the number of samples. Numeric tracepoint fields are
 * summed, and their text is dropped. May be called again after more samples were added. */
int profile_sum_samples(struct profile *profile);

/* Frees the memory that finding stacks and sums takes, for when no more are to come. Any that do
 * come may repeat earlier rows. */
void profile_drop_indexes(struct profile *profile);

/* The first event whose samples fall evenly over time on the CPU (a clock, or cycles), or -1. */
int profile_time_event(const struct profile *profile);
/* The last part of the module's path; "" for none. */
const char *profile_module_name(const struct profile *profile, uint32_t module);
/* Nearly every wait passes through the C library, so its frames do not identify the code that
 * waited. */
bool profile_module_is_c_library(const struct profile *profile, uint32_t module);
/* "us", "count", "samples", "ns", "bytes" or "unknown". */
const char *unit_name(enum unit unit);
