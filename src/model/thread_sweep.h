/* Garbage collection for a profile's threads, in two passes. In each, everything outside the
 * profile that holds a thread's row shows it to thread_sweep_visit. The first pass finds the rows
 * in use, and the second gives out their new ids. The rows keep their order.
 *
 *     thread_sweep_begin, visits, thread_sweep_compact, the same visits again
 */
#pragma once

#include "model/profile.h"

/* A zeroed one is safe to deinit. */
struct thread_sweep {
    VEC(uint32_t) ids; /* by old row: 0 if it is not in use, or else one more than its new id */
    bool has_compacted;
};

int thread_sweep_begin(struct thread_sweep *sweep, const struct profile *profile);
/* Drops the rows that neither a visit nor a sample needs. The profile must have no lives. */
void thread_sweep_compact(struct thread_sweep *sweep, struct profile *profile);
void thread_sweep_deinit(struct thread_sweep *sweep);

/* Row 0 always stays, so a field that was never set may be shown too. */
static inline void thread_sweep_visit(struct thread_sweep *sweep, uint32_t *thread)
{
    if (sweep->has_compacted)
        *thread = sweep->ids.items[*thread] - 1;
    else
        sweep->ids.items[*thread] = 1;
}

/* For the second pass. */
static inline bool thread_sweep_has_kept(const struct thread_sweep *sweep, uint32_t old_row)
{
    return sweep->ids.items[old_row];
}
