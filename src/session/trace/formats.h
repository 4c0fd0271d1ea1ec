/* What tracefs says about system calls. */
#pragma once

#include "model/trace/signature.h"

/* The calls' own tracepoints; a call that has none has a zero `tracepoint`. */
struct call_format {
    struct signature signature;
    uint64_t tracepoint;
    /* Newer kernels copy paths into the record: where in it each one's place is given. */
    size_t path_offsets[CALL_MAX_PATHS];
    size_t path_count;
};

/* The two tracepoints that every call passes, and where their records hold what. */
struct raw_formats {
    uint64_t entry, exit;
    size_t entry_number, entry_arguments, exit_number, exit_result;
};

struct call_formats {
    struct raw_formats raw;
    int tracefs;
    VEC(struct call_format *) known;
    struct map index;
};

#define CALL_FORMATS_EMPTY ((struct call_formats){.tracefs = -1})

/* Fills an empty one. Deinit is safe on an empty one and after a failure. */
int call_formats_init(struct call_formats *formats);
void call_formats_deinit(struct call_formats *formats);

/* Reads the format on first need. It lasts as long as `formats`. */
int call_formats_get(struct call_formats *formats, struct syscall_id id,
                     const struct call_format **format);
/* Copies the paths out of a record of the call's own tracepoint; `paths` has CALL_MAX_PATHS NULLs.
 */
int call_format_read_paths(const struct call_format *format, const uint8_t *record, size_t size,
                           char **paths);
