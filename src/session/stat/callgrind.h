/* Adds up the dumps that Callgrind leaves for a tree of processes.
 *
 * A forked child starts with a copy of its parent's counts, and an exec drops them. So Callgrind is
 * told to dump and clear them just before each; the dumps then hold every instruction once. It
 * finds those places by the C library's function names, and a program may get past them. The
 * ledger therefore follows every process, and knows when the sum is not to be trusted. */
#pragma once

#include <sys/types.h>

#include "base/map.h"
#include "base/vec.h"

enum callgrind_cost {
    COST_INSTRUCTIONS,
    COST_READS,
    COST_WRITES,
    COST_L1_FETCH_MISSES,
    COST_L1_READ_MISSES,
    COST_L1_WRITE_MISSES,
    COST_LL_FETCH_MISSES,
    COST_LL_READ_MISSES,
    COST_LL_WRITE_MISSES,
    COST_CONDITIONALS,
    COST_CONDITIONAL_MISSES,
    COST_INDIRECTS,
    COST_INDIRECT_MISSES,
    COST_COUNT
};

/* The options that make Callgrind dump where the ledger expects it; ends with NULL. */
extern const char *const callgrind_dump_options[];

/* A zeroed ledger is empty. */
struct callgrind_ledger {
    uint64_t costs[COST_COUNT];
    const char *flaw; /* why the costs are wrong, or NULL */
    char creator[48]; /* "callgrind-3.19.0" */

    VEC(struct callgrind_process) processes;
    struct map by_pid;
    struct map fork_points; /* the basic blocks at which a dump preceded a fork */
};

/* Notes that Valgrind began a log for this process: at its start, after a fork or after an exec. */
int callgrind_ledger_begin(struct callgrind_ledger *ledger, pid_t pid);
/* Enters the process's next dump; `file` is NULL if it is gone. */
int callgrind_ledger_add(struct callgrind_ledger *ledger, pid_t pid, FILE *file);
/* Enters the last dump of each process, from the file PREFIX.PID. */
int callgrind_ledger_close(struct callgrind_ledger *ledger, const char *prefix);
void callgrind_ledger_deinit(struct callgrind_ledger *ledger);
